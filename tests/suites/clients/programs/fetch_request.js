// Fetches the URL given as argument.
"use strict";

const request = require("request");

request(process.argv[2], (error, response) => console.log(error ?? response.statusCode));
