// The BullMQ adapter. run.py describes the protocol.
const assert = require("node:assert/strict");
const fs = require("node:fs");
const readline = require("node:readline");
const { setTimeout: sleep } = require("node:timers/promises");
const { Queue, QueueEvents, Worker } = require("bullmq");

const connection = { host: "127.0.0.1", port: Number(process.env.PORT) };
const OPTIONS = {
  high: { priority: 1 },
  low: { priority: 10 },
  delayed: { delay: 2000 },
  flaky: { attempts: 2, backoff: { type: "fixed", delay: 500 } },
};
const kindOf = (name) => name.split("-")[0];

async function perform({ name, attemptsMade }) {
  fs.appendFileSync("ledger", `${name} ${Date.now() / 1000}\n`);
  while (fs.existsSync("hold")) await sleep(20);
  if (kindOf(name) === "flaky" && attemptsMade === 0) throw new Error(`first try of ${name}`);
  return name.toUpperCase();
}

function work() {
  new Worker("jobs", perform, { connection }).on("error", console.error);
}

async function serveAsClient() {
  const queue = new Queue("jobs", { connection }).on("error", console.error);
  // From the start of the stream, so that no event falls between connecting and listening.
  const events = new QueueEvents("jobs", { connection, lastEventId: "0" }).on("error", console.error);
  const unfinished = () => queue.getJobCountByTypes("wait", "prioritized", "active", "delayed", "failed");
  for await (const line of readline.createInterface(process.stdin)) {
    const [verb, ...names] = line.split(" ");
    for (const name of names) {
      if (verb === "enqueue") {
        await queue.add(name, {}, { jobId: name, ...OPTIONS[kindOf(name)] });
      } else {
        const job = await queue.getJob(name);
        assert.equal(await job.waitUntilFinished(events), name.toUpperCase());
      }
    }
    while (verb === "collect" && (await unfinished())) await sleep(50);
    console.log("ok");
  }
}

if (process.argv[2] === "work") work();
else serveAsClient();
