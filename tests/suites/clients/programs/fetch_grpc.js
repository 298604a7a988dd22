// Opens a gRPC channel to the host of the URL given as argument.
"use strict";

const { Client, credentials } = require("@grpc/grpc-js");

const url = new URL(process.argv[2]);
const security = url.protocol === "https:" ? credentials.createSsl() : credentials.createInsecure();
new Client(url.host, security).waitForReady(Date.now() + 5000, (error) => console.log(error));
