// Fetches the URL given as argument with Node's own fetch.
"use strict";

fetch(process.argv[2], { signal: AbortSignal.timeout(20000) }).then(async (response) => {
  await response.arrayBuffer();
  console.log(response.status);
});
