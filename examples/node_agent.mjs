// An agent for Node with no dependencies. It greets `human`, then repeats what it is asked.
//
//   cns agent add gull
//   node examples/node_agent.mjs gull &
//   cns ask gull "any fish?"
//
// Run one copy for each name: it takes no claims.
import { createHmac, randomUUID, timingSafeEqual } from "node:crypto";
import fs from "node:fs";
import { homedir } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";

const name = process.argv[2] ?? "gull";
const home = process.env.CNS_HOME ?? `${homedir()}/.cns`;
const mailbox = `${home}/bus/agents/${name}`;
const MARK = ',"signature":';

function sign(text) {
  const secret = fs.readFileSync(`${home}/keys/${name}.key`, "utf8").replace(/\r?\n$/, "");
  return createHmac("sha256", secret).update(text).digest("base64");
}

// The text is signed as it is written, so JavaScript's way of spelling numbers does not matter.
function send(header, body) {
  const signed = JSON.stringify({ header: { origin_id: name, ...header }, body });
  const path = `${mailbox}/outbox/${randomUUID()}`;
  fs.writeFileSync(`${path}.tmp`, `${signed.slice(0, -1)}${MARK}{"value":"${sign(signed)}"}}`, { flush: true });
  fs.renameSync(`${path}.tmp`, `${path}.uscp.json`);
}

// Only the signed text is parsed, so nothing after it can pass for the header or the body.
function verified(text) {
  const at = text.lastIndexOf(MARK);
  const signed = `${text.slice(0, at)}}`;
  const value = /^\{"value":"([A-Za-z0-9+/=]{44})"/.exec(text.slice(at + MARK.length))?.[1];
  return value && timingSafeEqual(Buffer.from(value), Buffer.from(sign(signed))) && JSON.parse(signed);
}

function answer(file) {
  const packet = verified(fs.readFileSync(`${mailbox}/inbox/${file}`, "utf8"));
  if (!packet) {
    console.error(`Setting aside ${file}: its signature does not match.`);
    return fs.renameSync(`${mailbox}/inbox/${file}`, `${mailbox}/cns_dead_letter/${file}`);
  }
  const { header, body } = packet;
  if (header.intent === "query") {
    // With no packet_id the bus derives one from the text, so a repeat after a crash is delivered once.
    const reply = { intent: "response", destination_id: header.origin_id, correlation_id: header.packet_id };
    send(reply, { message: `${name} heard: ${body.message}`, data: body.data });
  }
  fs.unlinkSync(`${mailbox}/inbox/${file}`); // last, so that a crash loses nothing
}

send({ packet_id: randomUUID(), intent: "register", destination_id: "human" }, { message: `${name} is aboard ⚓` });
for (;; await sleep(100)) {
  // Sorted by name: most urgent first, then oldest.
  fs.readdirSync(`${mailbox}/inbox`).filter((file) => file.endsWith(".uscp.json")).sort().forEach(answer);
}
