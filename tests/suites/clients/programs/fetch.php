<?php
// Fetches the URL given as argument.

$request = curl_init($argv[1]);
curl_exec($request);
echo curl_error($request), "\n";
