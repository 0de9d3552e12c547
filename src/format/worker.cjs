// Keeps a project's own Prettier loaded, and formats text for hookgate over a Unix socket.
// Arguments: Prettier's folder, the project's folder, the socket's name in the working directory.
// A request is one line of JSON, {file, text, cwd}. The reply is {text}, {error}, or {} if this worker is stale.
"use strict";
const fs = require("fs");
const inspector = require("inspector");
const net = require("net");
const path = require("path");
const url = require("url");

const IDLE_MS = 10 * 60 * 1000;
const [prettierFolder, project, socketName] = process.argv.slice(-3);
const socketPath = path.resolve(socketName);
const prettier = require(prettierFolder);

function stamp(file) {
  const found = fs.statSync(file, { throwIfNoEntry: false });
  return found && `${found.ino} ${found.size} ${found.ctimeMs}`;
}

// Node cannot unload a module, so a change to a plugin, a JavaScript config or Prettier needs a new worker.
const loaded = new Map();
function watch(file) {
  if (!loaded.has(file)) loaded.set(file, stamp(file));
}
watch(path.join(prettierFolder, "package.json"));

function watchModules() {
  const files = Object.keys(require.cache);
  // Only the debugger can list ES modules.
  const session = new inspector.Session();
  session.connect();
  session.on("Debugger.scriptParsed", ({ params }) => {
    if (params.url.startsWith("file:")) files.push(url.fileURLToPath(params.url));
  });
  session.post("Debugger.enable");
  session.disconnect();
  files.filter((file) => !file.startsWith(prettierFolder + path.sep)).forEach(watch);
}

// The files that Prettier may take a config from, and the tops of repositories, where it stops looking for .editorconfig.
const CONFIG_NAME = /^(\.prettierrc.*|prettier\.config\..*|package\.(json|yaml)|\.editorconfig)$/i;
const TOP_NAME = /^\.(git|hg)$/;
const UNKNOWN = "\0";
function configStamps(file) {
  const folder = path.dirname(file);
  if (folder === file) return [];
  const stamps = configStamps(folder);
  try {
    for (const name of fs.readdirSync(folder)) {
      if (CONFIG_NAME.test(name)) stamps.push(folder, name, stamp(path.join(folder, name)));
      else if (TOP_NAME.test(name)) stamps.push(folder, name);
    }
  } catch {
    // A folder such as /home may be closed to listing, and Prettier still finds a config in it.
    stamps.push(UNKNOWN);
  }
  return stamps;
}

let cachedStamps;
const setups = new Set();
async function format({ file, text, cwd }) {
  if ([...loaded].some(([module, then]) => stamp(module) !== then)) return {};
  try {
    process.chdir(cwd);
    // Prettier's own search for a config is slower than this look.
    const stamps = configStamps(file).join();
    if (stamps !== cachedStamps || stamps.includes(UNKNOWN)) await prettier.clearConfigCache();
    cachedStamps = stamps;
    const config = await prettier.resolveConfig(file, { editorconfig: true });
    const formatted = await prettier.format(text, { ...config, filepath: file });
    const setup = JSON.stringify([stamps, config], (_, value) =>
      value?.parsers || value?.printers ? "a plugin" : value,
    );
    if (!setups.has(setup)) watchModules();
    setups.add(setup);
    return { text: formatted };
  } catch (error) {
    if (error.name === "UndefinedParserError" || /^No parser could be inferred/.test(error.message)) return { text };
    // Anything but a syntax error may be a module that failed to load, which Node would remember.
    if (!error.loc) return {};
    watchModules();
    return { error: `${file}:${error.loc.start?.line ?? error.loc.line}: ${error.message}` };
  }
}

let lastUsed = Date.now();
let queue = Promise.resolve();
const server = net.createServer({ allowHalfOpen: true }, (client) => {
  const chunks = [];
  client.on("error", () => {});
  client.on("data", (chunk) => chunks.push(chunk));
  client.on("end", () => {
    // One at a time, since the working directory is shared.
    queue = queue.then(async () => {
      const reply = chunks.length ? await format(JSON.parse(Buffer.concat(chunks))) : { text: "" };
      lastUsed = Date.now();
      client.end(JSON.stringify(reply));
    });
  });
});

server.listen(socketName, () => {
  const ours = stamp(socketPath);
  setInterval(() => {
    if (Date.now() - lastUsed > IDLE_MS || !fs.existsSync(project) || stamp(socketPath) !== ours) process.exit();
  }, 1000);
});
