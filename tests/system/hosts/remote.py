"""A second host, as far as one machine can be: another home, host name and path to the shared folder."""

from tests.support import CNS


class Remote:
    def __init__(self, bus, name, *, shared, mounted=None, host="far"):
        self.bus = bus
        self.invitation = bus.json("agent", "invite", name, "--dir", shared)["file"]
        self.home = bus.path.parent / f"home-on-{host}"
        self.env = {"CNS_HOME": str(self.home), "CNS_AGENT": "", "CNS_HOST": host}
        self.joined = self.json("join", self.invitation, "--dir", mounted or shared)

    def cns(self, *arguments, **options):
        return self.bus.cns(*arguments, env=self.env, **options)

    def json(self, *arguments, **options):
        return self.bus.json(*arguments, env=self.env, **options)

    def spawn(self, *arguments):
        return self.bus.spawn(CNS, *arguments, env=self.env)


def is_online(bus, name):
    return next(agent["online"] for agent in bus.json("status")["agents"] if agent["name"] == name)
