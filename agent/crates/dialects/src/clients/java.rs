//! The JVM's two HTTP clients. Libraries such as `OkHttp` choose a proxy through the same selector.

use super::usual::{EVERY_SOCKS, USUAL};
use crate::model::Lookup::{FirstFilled, FirstSet};
use crate::model::{
    ClientEntry, Dialect, Exempt, Lists, Patterns, Reading, Recognition, RequestLayout, Rule, Split,
};

pub const HTTP_CLIENT: ClientEntry = ClientEntry {
    name: "java-httpclient",
    recognition: Recognition {
        user_agents: &["Java-http-client/*", "okhttp/*", "Apache-HttpClient/*"],
        runtime: PROCESSES,
        layouts: &[RequestLayout::connect(&["Host"])],
        ..Recognition::NONE
    },
    versions: &[Dialect {
        http: &[FirstFilled(&["-Dhttp.proxyHost", "-DproxyHost"])],
        https: &[FirstFilled(&["-Dhttps.proxyHost", "-DproxyHost"])],
        strict_server_name: true,
        ..JVM
    }],
};

pub const URL_CONNECTION: ClientEntry = ClientEntry {
    name: "java-httpurlconnection",
    recognition: Recognition {
        user_agents: &["Java/*", "okhttp/*", "Apache-HttpClient/*"],
        runtime: PROCESSES,
        socks: EVERY_SOCKS,
        ..Recognition::NONE
    },
    versions: &[Dialect {
        http: &[FirstFilled(&["-Dhttp.proxyHost", "-DproxyHost", "-DsocksProxyHost"])],
        https: &[FirstFilled(&["-Dhttps.proxyHost", "-DproxyHost", "-DsocksProxyHost"])],
        ..JVM
    }],
};

const PROCESSES: Patterns = &["java"];

const JVM: Dialect = Dialect {
    title: "the JVM",
    measured: &["17.0.15"],
    lists: Lists::Read(&[LIST]),
    exempt: Exempt::Defaults(&["localhost", "127.*", "[::1]", "0.0.0.0", "[::0]"]),
    ..USUAL
};

/// `sun.net.spi.DefaultProxySelector`, which uses this property for HTTPS too.
const LIST: Reading = Reading {
    from: FirstSet(&["-Dhttp.nonProxyHosts"]),
    split: Split::AnyOf(&['|']),
    rules: &[Rule::Glob],
};
