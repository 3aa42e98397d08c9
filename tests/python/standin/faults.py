"""Things that go wrong. A fault is given a request and the means to serve it, and returns the reply to send."""

from . import framing
from .protocol import HangUp, Refusal, Reply
from .tunnel import row_range


def refuse(status, code, message="injected"):
    def fault(request, serve):
        raise Refusal(status, code, message)

    return fault


def gateway(status, page=b"<html><h1>Bad Gateway<br></h1>"):
    return lambda request, serve: Reply(page, status)


def hang_up(request, serve):
    raise HangUp


def lose_reply(request, serve):
    serve()
    raise HangUp


def fail_after_serving(request, serve):
    serve()
    raise Refusal(500, "InternalServerError", "injected")


def cut(request, serve):
    """The connection closes in the middle of the reply."""
    reply = serve()
    reply.cut_at = len(reply.body) // 2
    return reply


def damaged(change):
    """Changes a download's framed stream, beneath its compression. The reply ends properly."""

    def fault(request, serve):
        reply = serve()
        encoding = reply.headers.get("Content-Encoding")
        reply.body = framing.compress(change(framing.decompress(reply.body, encoding)), encoding)
        return reply

    return fault


def flip(data, at):
    changed = bytearray(data)
    changed[at] ^= 1
    return bytes(changed)


bad_crc = damaged(lambda stream: flip(stream, len(stream) // 2))
bad_final_crc = damaged(lambda stream: flip(stream, -5))
no_final_crc = damaged(lambda stream: stream[:-4])
nothing = damaged(lambda stream: b"")
half_a_batch = damaged(lambda stream: framing.frame(framing.unframe(stream)[:-9], 1000))


def miscount(change):
    """A flawless stream of other rows than those asked for."""

    def fault(request, serve):
        first, count = row_range(request)
        request.query["rowrange"] = f"({first},{change(count)})"
        return serve()

    return fault


short_stream = miscount(lambda count: (count + 1) // 2)


def corrupt_block(request, serve):
    request.body = flip(request.body, len(request.body) // 2)
    return serve()


def forget_block(request, serve):
    """Acknowledges a block without storing it."""
    return Reply()
