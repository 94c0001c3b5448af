// A queue on ioredis's Cluster, by itself or under BullMQ. See run.py for what it prints.

const { setTimeout: sleep } = require("node:timers/promises");
const { Queue, Worker } = require("bullmq");
const { Cluster } = require("ioredis");

const [library, port, tag] = process.argv.slice(2);
const report = (error) => console.log("error", JSON.stringify(error.message));
const connect = () =>
  new Cluster([{ host: "127.0.0.1", port: Number(port) }], {
    redisOptions: { maxRetriesPerRequest: null },
  }).on("error", report);

async function repeat(step, pause) {
  for (let number = 0; ; number++) {
    await step(number).catch(report);
    await sleep(pause);
  }
}

// Each starts a worker, and returns the function that sends a job.
const queues = {
  ioredis() {
    const [producer, worker, key] = [connect(), connect(), `{${tag}}:jobs`];
    repeat(async () => console.log("done", (await worker.blpop(key, 0))[1]), 1);
    return (number) => producer.rpush(key, number);
  },
  bullmq() {
    const work = async (job) => console.log("done", String(job.data.number));
    new Worker(`{${tag}}`, work, { connection: connect() }).on("error", report);
    const queue = new Queue(`{${tag}}`, { connection: connect() }).on("error", report);
    return (number) => queue.add("job", { number }, { removeOnComplete: true });
  },
};

const send = queues[library]();
repeat((number) => send(number).then(() => console.log("sent", String(number))), 30);
