// Fetches the URL given as argument.
"use strict";

const { EnvHttpProxyAgent, request } = require("undici");

const dispatcher = new EnvHttpProxyAgent();
request(process.argv[2], { dispatcher }).then((response) => console.log(response.statusCode));
