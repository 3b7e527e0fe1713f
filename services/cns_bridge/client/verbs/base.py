"""A verb says what to send to a service, and how to read what comes back. It does no I/O.

`verb` makes it a method of `Agent` that sends and waits, and `aio.agent.awaited` makes that a coroutine
of `AsyncAgent`. To add one, write it in one of this package's classes and name it in `AsyncAgent`.
"""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, Unpack, get_args

from cns_bridge.client.sender import Options
from cns_bridge.errors import CnsError
from cns_bridge.protocol.enums import Intent
from cns_bridge.protocol.packet import Packet

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Request(Generic[Result]):
    """A packet to send, as `send`'s keywords. `read` makes the verb's result from the packet that was sent."""

    def __init__(
        self, read: Callable[[Packet], Result], to: str, message: str = "", /, **options: Unpack[Options]
    ) -> None:
        self.read = read
        self.keywords: dict[str, Any] = dict(destination_id=to, message=message, **options)


class Query(Request[Result]):
    """A request that is asked: `read` is given the reply."""

    def __init__(
        self,
        read: Callable[[Packet], Result],
        to: str,
        message: str = "",
        /,
        *,
        timeout: float | None,
        **options: Unpack[Options],
    ) -> None:
        options.setdefault("intent", Intent.QUERY)
        super().__init__(read, to, message, **options)
        self.timeout = timeout


def verb(
    make_request: Callable[Concatenate[Any, Arguments], Request[Result]],
) -> Callable[Concatenate[Any, Arguments], Result]:
    """The method that carries out the request. It keeps `make_request` as `__wrapped__`."""

    @wraps(make_request)
    def method(self: Any, /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        request = make_request(self, *arguments, **keywords)
        if isinstance(request, Query):
            packet = self.answer_locally(request) or self.ask(**request.keywords, timeout=request.timeout)
        else:
            packet = self.send(**request.keywords)
        return request.read(packet)

    declared = signature(make_request)
    (result,) = get_args(declared.return_annotation)
    vars(method)["__signature__"] = declared.replace(return_annotation=result)
    return method


def the_packet(packet: Packet) -> Packet:
    return packet


def its_data(packet: Packet) -> dict[str, Any]:
    return packet.body.data


def nothing(packet: Packet) -> None:
    return None


def unless_refused(read: Callable[[Packet], Result]) -> Callable[[Packet], Result]:
    """For a service that refuses by replying with an `error`, which is raised as a CnsError."""

    def checked(reply: Packet) -> Result:
        if "error" in reply.body.data:
            raise CnsError(reply.body.data["error"])
        return read(reply)

    return checked
