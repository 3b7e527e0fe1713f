import threading

import pytest

from tests.support import PATIENCE


class Crew:
    """Agents that serve on threads until the test ends."""

    def __init__(self, bus):
        self.bus, self._serving, self.processes = bus, [], []

    def agent(self, stem):
        return self.bus.newcomer(stem)

    def serve(self, agent, handler, **options):
        """Returns the agent's name."""
        thread = threading.Thread(target=agent.serve, args=(handler,), kwargs=options, daemon=True)
        thread.start()
        self._serving.append((agent, thread))
        return agent.agent_id

    def worker(self, handler, **options):
        return self.serve(self.agent("worker"), handler, **options)

    def counting(self):
        """The name of a worker that answers in capitals, and the list of what it was asked."""
        asked = []
        return self.worker(lambda packet: asked.append(packet.text) or packet.text.upper()), asked

    def stop(self):
        for process in self.processes:
            process.kill()
        for agent, thread in self._serving:
            for _ in range(PATIENCE * 10):
                agent.close()
                thread.join(0.1)
                if not thread.is_alive():
                    break


@pytest.fixture
def crew(shared_bus):
    yield (crew := Crew(shared_bus))
    crew.stop()


@pytest.fixture
def own_crew(bus):
    """On a home of the test's own, with nothing running."""
    yield (crew := Crew(bus))
    crew.stop()
