"""Each verb as a shell script does it: by a file in the outbox, which a stepped transport then routes."""


def request(post, agent, verb, intent="command", **data):
    post.drop(
        agent, post.packet(agent, "transport", "", {"schema": f"cns/{verb}/v1", "data": data}, intent=intent)
    )
    post.drain()


def subscribe(post, agent, pattern, **options):
    request(post, agent, "subscribe", pattern=pattern, **options)


def answer(post, agent, verb, **data):
    request(post, agent, verb, "query", **data)
    *_, file = sorted(post.registry.get(agent).inbox.iterdir())
    body = post.mail(agent)[-1]["body"]
    file.unlink()
    return body


def publish(post, agent, topic, *messages, **options):
    for message in messages:
        post.bus.connect(agent).publish(topic, message, **options)
    post.drain()


def figures(post, topic):
    (found,) = answer(post, "human", "topics", pattern=topic)["data"]["topics"]
    return found


def envelopes(post, agent):
    return [packet["body"]["data"]["cns/v1"] for packet in post.mail(agent)]
