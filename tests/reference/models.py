"""The three papers' formulas, one pair at a time in plain NumPy, with none of the product's shortcuts."""

import numpy as np


def softmax(values):
    raised = np.exp(values - np.max(values))
    return raised / raised.sum()


def elu(values):
    return np.where(values > 0, values, np.expm1(np.minimum(values, 0)))


def linear(layer, values):
    return values @ layer.kernel.numpy() + (layer.bias.numpy() if layer.use_bias else 0)


class Facts:
    """A view's lists, read straight from the dataset. Ratings are on the models' scale of -2 to 2."""

    def __init__(self, model, view):
        self.model, self.view, self.data, self.index = model, view, view.dataset, view.index
        self.seen = view.dataset.rows_in(view.index)

    def rows_of_user(self, user):
        return np.flatnonzero(self.seen & (self.data.rows.user == user))

    def rows_of_item(self, item):
        order = self.data.rows.by_item
        return order[self.seen[order] & (self.data.rows.item[order] == item)]

    def links_of(self, user):
        return np.flatnonzero(self.data.links.user == user)

    def linked_items(self, item):
        links = self.data.coclicks
        found = [
            (-count, other)
            for own, other, count in zip(links.item, links.other, links.count[:, self.index], strict=True)
            if own == item and count
        ]
        return [other for _, other in sorted(found)]

    def embedding(self, layer):
        count = getattr(self.data, layer.side).count[:, self.index]
        share = count / (count + layer.shrinkage) if layer.shrinkage else np.arange(len(count)) > 0
        vectors = layer.table.numpy() * share[:, None]
        return vectors + linear(layer.projection, self.view.statistics(layer.side)) if layer.projection else vectors

    def biases(self, user, item):
        return self.view.biases.mean + self.view.biases.user[user] + self.view.biases.item[item]


def danser(facts, u, i):
    model, rows, links, settings = facts.model, facts.data.rows, facts.data.links, facts.model.settings
    p, x, q, y = (facts.embedding(layer) for layer in (model.p, model.x, model.q, model.y))
    own_links = facts.links_of(u)[: settings.neighbours]
    friends, related = [u, *links.friend[own_links]], [i, *facts.linked_items(i)[: settings.neighbours]]
    features = [
        [
            np.log1p(links.weight[at] / links.weight.mean()),
            np.log1p(links.strength[at, facts.index]),
            not mutual,
            mutual,
        ]
        for at, mutual in zip(own_links, links.reciprocal[own_links, facts.index], strict=True)
    ]

    def context(vectors, target):
        return (vectors * target).max(0) if len(vectors) else np.zeros_like(target)

    def attend(layer, h, social):
        projected, scores = np.array(h) @ layer.transform.kernel.numpy(), []
        for b, other in enumerate(projected):
            joined = np.r_[projected[0], other]
            if social:
                joined = joined * ([layer.self_loop.numpy()[0], *features][b] @ layer.link_gate.numpy())
            score = layer.scorer.numpy()[0] @ joined
            scores.append(max(score, 0.2 * score))
        return elu(softmax(scores) @ projected + layer.transform.bias.numpy()) + settings.residual * h[0]

    m = [context(y[rows.item[facts.rows_of_user(v)[: settings.history]]], y[i]) for v in friends]
    n = [context(x[rows.user[facts.rows_of_item(k)[: settings.history]]], x[u]) for k in related]
    users = attend(model.social_homophily, p[friends], True), attend(model.social_influence, m, True)
    items = attend(model.item_homophily, q[related], False), attend(model.item_influence, n, False)
    towers = []
    for layers, s in zip(model.towers, [user * item for user in users for item in items], strict=True):
        for layer in layers:
            s = elu(linear(layer, s))
        towers.append(s)
    heads = zip(model.policy_heads.hidden, model.policy_heads.arms, strict=True)
    policy = np.mean([softmax(linear(arms, np.tanh(linear(hidden, np.r_[p[u], q[i]])))) for hidden, arms in heads], 0)
    return linear(model.output_layer, policy @ towers)[0] + (settings.base == "learned") * facts.biases(u, i)


def gdsrec(facts, u, i):
    model, rows, links, settings = facts.model, facts.data.rows, facts.data.links, facts.model.settings
    p, q = facts.embedding(model.p), facts.embedding(model.q)

    def encode(layer, own, others, buckets):
        buckets = buckets if settings.buckets == "signed" else np.abs(buckets)
        first = np.vstack([layer.from_other.kernel, layer.from_bucket.kernel])
        second = np.vstack([layer.attend_message.kernel, layer.attend_owner.kernel])
        total = np.zeros_like(own)
        if len(others):
            joined = np.hstack([others, layer.bucket_embedding.numpy()[buckets + 4]])
            x = np.maximum(joined @ first + layer.from_other.bias.numpy(), 0)
            hidden = np.maximum(np.hstack([x, np.tile(own, (len(x), 1))]) @ second + layer.attend_owner.bias.numpy(), 0)
            total = softmax(linear(layer.attend, hidden)[:, 0]) @ x
        return np.tanh(linear(layer.transform, total)) + settings.residual * own

    at = facts.rows_of_item(i)[: settings.history]
    h_i = encode(model.item_model, q[i], p[rows.user[at]], rows.item_bucket[at, facts.index])

    def preference(v):
        at = facts.rows_of_user(v)[: settings.history]
        h_v = encode(model.user_model, p[v], q[rows.item[at]], rows.user_bucket[at, facts.index])
        hidden = (
            np.r_[h_v, h_i] @ np.vstack([model.from_user.kernel, model.from_item.kernel]) + model.from_user.bias.numpy()
        )
        return linear(model.output_layer, np.tanh(linear(model.preference_layer, np.tanh(hidden))))[0]

    own_links = facts.links_of(u)[: settings.neighbours]
    strength = links.strength[own_links, facts.index]
    social = (
        strength @ [preference(v) for v in links.friend[own_links]] / strength.sum()
        if len(own_links)
        else preference(u)
    )
    means = (facts.data.users.mean[u, facts.index] + facts.data.items.mean[i, facts.index]) / 2 - 3
    return (facts.biases(u, i) if settings.base == "learned" else means) + (preference(u) + social) / 2


def hosr(facts, u, i):
    model, links = facts.model, facts.data.links
    users, v = facts.embedding(model.u), facts.embedding(model.v)
    graph = np.eye(len(users))
    graph[links.user, links.friend] = links.weight / links.weight.mean()
    size = (graph > 0).sum(1)
    laplacian, layer, outputs = graph / np.sqrt(np.outer(size, size)), users, []
    for transform in model.propagation:
        layer = np.tanh(laplacian @ layer @ transform.kernel.numpy())
        outputs.append(layer[u])
    scores = [
        linear(model.attend, np.maximum(linear(model.attend_user, users[u]) + linear(model.attend_layer, o), 0))[0]
        for o in outputs
    ]
    history = facts.data.rows.item[facts.rows_of_user(u)]
    return (softmax(scores) @ outputs + v[history].sum(0) / np.sqrt(max(len(history), 1))) @ v[i] + facts.biases(u, i)
