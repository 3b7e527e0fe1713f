// Calls an exported worker with the official JavaScript client, and prints what it saw as JSON.
import { randomUUID } from "node:crypto";
import { Role, TaskState } from "@a2a-js/sdk";
import { ClientFactory, JsonRpcTransportFactory } from "@a2a-js/sdk/client";

const [url, token] = process.argv.slice(2);

function connect(bearer) {
  const fetchImpl = (address, options = {}) => {
    const headers = new Headers(options.headers);
    headers.set("Authorization", `Bearer ${bearer}`);
    return fetch(address, { ...options, headers });
  };
  return new ClientFactory({ transports: [new JsonRpcTransportFactory({ fetchImpl })] }).createFromUrl(url);
}

function request(text, more = {}, configuration = undefined) {
  const parts = [{ content: { $case: "text", value: text } }];
  return { message: { messageId: randomUUID(), role: Role.ROLE_USER, parts, ...more }, configuration };
}

const textOf = (holder) => holder.parts.map((part) => part.content.value).join("");
const stateOf = (task) => TaskState[task.status.state];
const failure = (call) => call.then(() => "no error", (error) => `${error.constructor.name}: ${error.message}`);

const client = await connect(token);
const seen = {};

const answered = await client.sendMessage(request("hello"));
seen.sent = [stateOf(answered), textOf(answered.artifacts[0])];
seen.got = stateOf(await client.getTask({ id: answered.id }));
seen.listed = (await client.listTasks({ contextId: answered.contextId })).tasks.length;

seen.streamed = "";
for await (const { payload } of client.sendMessageStream(request("spell a b c"))) {
  if (payload.$case === "artifactUpdate") {
    seen.streamed = (payload.value.append ? seen.streamed : "") + textOf(payload.value.artifact);
  } else {
    seen.streamEnd = stateOf(payload.value);
  }
}

const paused = await client.sendMessage(request("ask Which city?"));
seen.asked = [stateOf(paused), textOf(paused.status.message)];
const resumed = await client.sendMessage(request("Oslo", { taskId: paused.id }));
seen.resumed = [stateOf(resumed), textOf(resumed.artifacts[0])];

const running = await client.sendMessage(request("wait never", {}, { returnImmediately: true }));
for await (const { payload } of client.resubscribeTask({ id: running.id })) {
  if (payload.$case === "task") seen.cancelled = stateOf(await client.cancelTask({ id: running.id }));
  if (payload.$case === "statusUpdate") seen.subscriptionEnd = stateOf(payload.value);
}

seen.unknown = await failure(client.getTask({ id: "none" }));
seen.wrongToken = await failure((await connect("wrong")).sendMessage(request("hello")));
console.log(JSON.stringify(seen));
