// Usage: node bullmq.js PORT JOBS. Prints the seconds from the first add to the last completion.
const { Queue, Worker } = require("bullmq");

const [port, jobs] = process.argv.slice(2).map(Number);
const connection = { host: "127.0.0.1", port };
const CONCURRENCY = 50;
const PATIENCE_MS = 60_000;

function fail(reason) {
  console.error(reason);
  process.exit(1);
}

async function main() {
  const queue = new Queue("bench", { connection, defaultJobOptions: { removeOnComplete: true } });
  const seen = new Set();
  const work = async (job) => {
    if (seen.has(job.data.id)) fail(`job ${job.data.id} ran twice`);
    seen.add(job.data.id);
  };
  const worker = new Worker("bench", work, { connection, concurrency: CONCURRENCY });
  worker.on("error", fail);
  await Promise.all([queue.waitUntilReady(), worker.waitUntilReady()]);

  let [added, completed] = [0, 0];
  const done = new Promise((resolve) => worker.on("completed", () => ++completed === jobs && resolve()));
  const produce = async () => {
    while (added < jobs) await queue.add("resize", { id: added++, task: "resize", image: "a/881.png" });
  };
  const start = performance.now();
  await Promise.all([done, ...Array.from({ length: CONCURRENCY }, produce)]);
  console.log((performance.now() - start) / 1000);
  await Promise.all([worker.close(), queue.close()]);
}

setTimeout(fail, PATIENCE_MS, "the jobs did not finish in time").unref();
main().catch(fail);
