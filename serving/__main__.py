"""Serve a run over TF Serving's REST and gRPC protocols, with a page that explains its recommendations."""

import argparse

from features.core import command


def main(arguments: list[str]) -> None:
    parser = command.parser("serve", __doc__)
    parser.add_argument("--run", metavar="DIR", help="the folder that `train` wrote")
    parser.add_argument("--base", help="watch this `train --export-to` folder instead of RUN/export")
    parser.add_argument("--name", help="the name in the URL (default: the model's)")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    parser.add_argument("--port", type=int, default=8501, help="0 picks a free one (default: %(default)s)")
    parser.add_argument("--grpc-port", type=int, metavar="N", help="0 picks a free one (default: 8500 beside 8501)")
    parser.add_argument("--no-grpc", dest="grpc_port", action="store_const", const=False, help="serve REST alone")
    parser.add_argument("--token-file", metavar="FILE", help="bearer tokens, one a line (default: $KITH_TOKEN)")
    parser.add_argument(
        "--behind-gateway", action="store_true", help="off loopback, start without a token: a gateway checks callers"
    )
    parser.add_argument("--access-log", metavar="FILE", help="append a line of JSON for each request; - is stdout")
    parser.add_argument(
        "--explain",
        action=argparse.BooleanOptionalAction,
        help="serve NAME-explain and the page, which show people's histories and friends (default: on loopback only)",
    )
    parser.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="answer to this Host header and loopback names, and to no other; may be repeated",
    )
    options = parser.parse_args(arguments)

    from serving.rest import serve

    serve(**vars(options))


if __name__ == "__main__":
    command.run(main)
