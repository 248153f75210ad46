"""The three papers' formulas and variants, one pair at a time in plain NumPy, with none of the product's shortcuts."""

import numpy as np


def softmax(values):
    raised = np.exp(values - np.max(values))
    return raised / raised.sum()


def elu(values):
    return np.where(values > 0, values, np.expm1(np.minimum(values, 0)))


def linear(layer, values):
    return values @ layer.kernel.numpy() + (layer.bias.numpy() if layer.use_bias else 0)


class Facts:
    """A view's lists, read straight from untimed five-star data. Ratings are on the models' scale of -2 to 2."""

    def __init__(self, model, view):
        self.model, self.view, self.data, self.index = model, view, view.dataset, view.index
        self.ranking, self.seen = model.problem.task.name == "ranking", view.dataset.rows_in(view.index)
        self.in_history = self.seen & (self.data.rows.rating > 3) if self.ranking else self.seen

    def rows_of_user(self, user):
        return np.flatnonzero(self.in_history & (self.data.rows.user == user))

    def rows_of_item(self, item):
        order = self.data.rows.by_item
        return order[self.in_history[order] & (self.data.rows.item[order] == item)]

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

    def statistics(self, side):
        count = getattr(self.data, side).count[:, self.index]
        return np.c_[np.log1p(count) / 2 - 1, 1 / (count + 1), self.model.problem.task.statistics(self.view, side)]

    def embedding(self, layer):
        count = getattr(self.data, layer.side).count[:, self.index]
        share = count / (count + layer.shrinkage) if layer.shrinkage else np.arange(len(count)) > 0
        vectors = layer.table.numpy() * share[:, None]
        return vectors + linear(layer.projection, self.statistics(layer.side)) if layer.projection else vectors

    def history_sum(self, vectors, user):
        items = self.data.rows.item[self.rows_of_user(user)]
        return vectors[items].sum(0) / np.sqrt(max(len(items), 1))

    def biases(self, user, item):
        return self.view.biases.mean + self.view.biases.user[user] + self.view.biases.item[item]

    def base(self, user, item, social):
        """What a pairwise network adds to by default."""
        if not self.ranking:
            return self.biases(user, item)
        layer = self.model.base
        vectors, friends = self.embedding(layer.items), self.data.links.friend[self.links_of(user)]
        query = self.history_sum(vectors, user)
        if social and len(friends):
            query = query + linear(layer.social, np.mean([self.history_sum(vectors, v) for v in friends], 0))
        return query @ vectors[item] + linear(layer.prior, self.statistics("items")[item])[0]


def danser(facts, u, i):
    model, rows, links, settings = facts.model, facts.data.rows, facts.data.links, facts.model.settings
    p, x, q, y = (facts.embedding(layer) for layer in (model.p, model.x, model.q, model.y))
    most_friends, most_items = (settings.neighbours * (settings.sides in ("both", side)) for side in ("user", "item"))
    own_links = facts.links_of(u)[:most_friends]
    friends, related = [u, *links.friend[own_links]], [i, *facts.linked_items(i)[:most_items]]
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
            scores.append(max(score, 0.2 * score) if settings.attention else 0)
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

    def policy():
        heads = zip(model.policy_heads.hidden, model.policy_heads.arms, strict=True)
        return np.mean([softmax(linear(arms, np.tanh(linear(hidden, np.r_[p[u], q[i]])))) for hidden, arms in heads], 0)

    fusions = {
        "policy": lambda: policy() @ towers,
        "max": lambda: np.max(towers, 0),
        "mean": lambda: np.mean(towers, 0),
        "concatenation": lambda: np.concatenate(towers),
        "weights": lambda: softmax(model.tower_logits.numpy()) @ towers,
    }
    base = facts.base(u, i, social=most_friends > 0) if settings.base == "learned" else 0
    return linear(model.output_layer, fusions[settings.fusion]())[0] + base


def gdsrec(facts, u, i):
    model, rows, links, settings = facts.model, facts.data.rows, facts.data.links, facts.model.settings
    p, q = facts.embedding(model.p), facts.embedding(model.q)

    def encode(layer, own, others, deviations, ratings):
        buckets = {"signed": deviations, "absolute": np.abs(deviations), "ratings": 2 * (ratings.astype(int) - 3)}
        first = np.vstack([layer.from_other.kernel, layer.from_bucket.kernel])
        second = np.vstack([layer.attend_message.kernel, layer.attend_owner.kernel])
        total = np.zeros_like(own)
        if len(others):
            joined = np.hstack([others, layer.bucket_embedding.numpy()[buckets[settings.buckets] + 4]])
            x = np.maximum(joined @ first + layer.from_other.bias.numpy(), 0)
            hidden = np.maximum(np.hstack([x, np.tile(own, (len(x), 1))]) @ second + layer.attend_owner.bias.numpy(), 0)
            pooled = {"attention": softmax(linear(layer.attend, hidden)[:, 0]) @ x, "mean": x.mean(0), "max": x.max(0)}
            total = pooled[settings.pooling]
        return np.tanh(linear(layer.transform, total)) + settings.residual * own

    at = facts.rows_of_item(i)[: settings.history]
    h_i = encode(model.item_model, q[i], p[rows.user[at]], rows.item_bucket[at, facts.index], rows.rating[at])

    def preference(v):
        at = facts.rows_of_user(v)[: settings.history]
        h_v = encode(model.user_model, p[v], q[rows.item[at]], rows.user_bucket[at, facts.index], rows.rating[at])
        hidden = (
            np.r_[h_v, h_i] @ np.vstack([model.from_user.kernel, model.from_item.kernel]) + model.from_user.bias.numpy()
        )
        return linear(model.output_layer, np.tanh(linear(model.preference_layer, np.tanh(hidden))))[0]

    own_links = facts.links_of(u)[: settings.neighbours]
    strength = links.strength[own_links, facts.index] ** settings.trust_strength
    social = (
        strength @ [preference(v) for v in links.friend[own_links]] / strength.sum()
        if len(own_links)
        else preference(u)
    )
    means = (facts.data.users.mean[u, facts.index] + facts.data.items.mean[i, facts.index]) / 2 - 3
    base = facts.base(u, i, settings.neighbours > 0) if settings.base == "learned" else means * (not facts.ranking)
    return base + (preference(u) + social) / 2


def hosr(facts, u, i):
    model, links = facts.model, facts.data.links
    users, v = facts.embedding(model.u), facts.embedding(model.v)
    graph = np.eye(len(users))
    graph[links.user, links.friend] = links.weight / links.weight.mean()
    size = (graph > 0).sum(1)
    laplacian, layer, outputs = graph / np.sqrt(np.outer(size, size)), users, []
    for k in range(model.settings.layers):
        layer = np.tanh(laplacian @ layer @ model.propagation[k].kernel.numpy())
        outputs.append(layer[u])
    scores = [
        linear(model.attend, np.maximum(linear(model.attend_user, users[u]) + linear(model.attend_layer, o), 0))[0]
        for o in outputs
    ]
    social = {"attention": softmax(scores) @ outputs, "last": outputs[-1], "mean": np.mean(outputs, 0)}
    if facts.ranking:
        base = linear(model.prior, facts.statistics("items")[i])[0] if model.settings.statistics else 0
    else:
        base = facts.biases(u, i)
    return (social[model.settings.aggregation] + facts.history_sum(v, u)) @ v[i] + base
