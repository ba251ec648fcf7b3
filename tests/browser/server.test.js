// What the server of `npuprof view` gives, and to whom.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { demo, scratch, serve } from "./support.js";

async function request(url, path, { host, body } = {}) {
  const { port } = new URL(url);
  const sent = http.request({
    host: "127.0.0.1",
    port,
    path,
    method: body ? "POST" : "GET",
    headers: host ? { host } : {},
  });
  const [response] = await once(sent.end(body), "response");
  return { status: response.statusCode, body: await text(response) };
}

const ask = (url, question, body) =>
  request(url, `${new URL(url).pathname}api/${question}`, { body: JSON.stringify(body) });
const lanes = (capture, from, to) => ({
  capture,
  from,
  to,
  lanes: [
    [`d${capture}.kernels`, 0],
    [`d${capture}.s2`, 0],
  ],
});

test("it answers only on the loopback address, under its own names, and with its token", async () => {
  const { url, server } = await serve(demo(), [], { SSH_CONNECTION: "client 50000 npu-host 2222", USER: "user" });
  const { pathname: own, port } = new URL(url);
  assert.match(url, /^http:\/\/127\.0\.0\.1:\d+\/[0-9a-f]{32}\/$/);
  const [advice] = await once(server.stderr, "data");
  assert.ok(`${advice}`.includes(`ssh -N -L ${port}:127.0.0.1:${port} -p 2222 user@npu-host`), `${advice}`);
  const hexPort = Number(port).toString(16).toUpperCase().padStart(4, "0");
  assert.match(fs.readFileSync("/proc/net/tcp", "utf8"), new RegExp(` 0100007F:${hexPort} 00000000:0000 0A `));

  const status = async (path, host) => (await request(url, path, { host })).status;
  assert.deepEqual([await status(own), await status(own, "localhost:9000")], [200, 200]);
  assert.deepEqual(
    [await status("/"), await status(`/${"0".repeat(32)}/`), await status(own, "viewer.test")],
    [403, 403, 403],
  );
  fs.writeFileSync(scratch("job/note.txt"), "private");
  assert.deepEqual(
    [await status(`${own}note.txt`), await status(`${own}../job/note.txt`), await status(`${own}api/summary`)],
    [404, 404, 404],
  );
  assert.notEqual(new URL((await serve(demo())).url).pathname, own);
});

test("a wrong question gets a reason, and no query changes anything", async () => {
  const { url } = await serve(demo());
  const copy = scratch("copy.db");
  const refusals = [
    ["window", { resolution: 1, ranks: [lanes(7, 0, 1)] }, /no capture 7/],
    ["event", { capture: 0, track: "d0.kernels", lane: 99, place: 0 }, /no lane 99/],
    ["event", { capture: 0, track: "none", lane: 0 }, /no track none/],
    ["outline", { capture: -1 }, /invalid value/],
    ["sql", { query: `VACUUM INTO '${copy}'` }, /not read-only/],
    ["sql", { query: `ATTACH '${copy}' AS other` }, /not read-only/],
  ];
  for (const [question, body, reason] of refusals) {
    const answer = await ask(url, question, body);
    assert.match(`${answer.status} ${answer.body}`, new RegExp(`^400 .*${reason.source}`));
  }
  assert.ok(!fs.existsSync(copy));
  const extreme = await ask(url, "window", { resolution: -5, ranks: [lanes(0, -9e18, 9e18), lanes(1, 9e18, -9e18)] });
  assert.equal(extreme.status, 200);
});

test("a later query stops one that never ends", async () => {
  const { url } = await serve(demo());
  const endless = ask(url, "sql", {
    query: "WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM n) SELECT max(x) FROM n",
  });
  let stopped;
  endless.then((answer) => {
    stopped = answer;
  });
  while (!stopped) await ask(url, "sql", { query: "SELECT 1" });
  assert.equal(stopped.status, 400);
});

test("a window is bounded by its resolution, and is the same when ranks have to be read again", async () => {
  const answers = [];
  for (const options of [[], ["--memory-limit", "1M"]]) {
    const { url } = await serve(demo(), options);
    const window = async (capture, resolution) =>
      JSON.parse((await ask(url, "window", { resolution, ranks: [lanes(capture, 0, 2 ** 34)] })).body);
    answers.push([await window(0, 2 ** 30), await window(1, 2 ** 20), await window(0, 2 ** 20)]);
  }
  assert.deepEqual(answers[0], answers[1]);
  const counts = answers[0].map(({ ranks }) => ranks[0].lanes[0].numbers.filter((_, at) => at % 5 === 3));
  assert.ok(counts[0].length <= 4 && counts[2].length > 10, `${counts[0].length}, ${counts[2].length}`);
  assert.equal(...[counts[0], counts[2]].map((each) => each.reduce((a, b) => a + b)));
});

test("Ctrl-C ends it and leaves nothing of an archive", async () => {
  const [archive, temporary] = [scratch("job.tar"), scratch("temporary")];
  execFileSync("tar", ["-cf", archive, "-C", demo(), "."]);
  fs.mkdirSync(temporary);
  const { url, server } = await serve(archive, [], { TMPDIR: temporary });
  assert.match((await ask(url, "summary", {})).body, /2,046 kernels/);
  assert.equal(fs.readdirSync(temporary).length, 1);
  server.kill("SIGINT");
  assert.deepEqual([await once(server, "exit"), fs.readdirSync(temporary)], [[0, null], []]);
});
