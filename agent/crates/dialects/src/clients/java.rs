//! The clients of the JVM. Most choose a proxy through its selector, which reads only properties.
//! fabric8 and Jenkins read variables themselves.

use super::usual::{ENDINGS, EQUAL, EVERY_SOCKS, LOWER_THEN_UPPER, USUAL};
use crate::model::Coverage::{Anywhere, EndingInName};
use crate::model::Lookup::{FirstFilled, FirstSet, Unless};
use crate::model::{
    Address, ClientEntry, Compared, Dialect, Exempt, Hosts, Lists, Patterns, Range, Reading,
    Recognition, RequestLayout, Route, Rule, Split, Text, TrustSetting,
};

pub const APACHE: ClientEntry = ClientEntry {
    name: "java-apache-httpclient",
    familiar_names: &["apache-httpclient", "maven", "mvn"],
    trust: TRUST_STORE,
    recognition: Recognition {
        user_agents: &["Apache-HttpClient/*", "Apache-Maven/*"],
        layouts: &[
            RequestLayout::connect(&["Host", "User-Agent"]),
            RequestLayout::plain(&["Host", "Proxy-Connection", "User-Agent", "Accept-Encoding"]),
            RequestLayout::plain(&["User-Agent", "Host", "Proxy-Connection", "Accept-Encoding"]),
        ],
        ..IN_JVM
    },
    versions: &[Dialect {
        measured: &["4.5.14"],
        http: &[FirstFilled(&["-Dhttp.proxyHost", "-DproxyHost"])],
        https: &[FirstFilled(&["-Dhttps.proxyHost", "-DproxyHost"])],
        caveat: Some("only with createSystem or useSystemProperties"),
        ..JVM
    }],
};

pub const FABRIC8: ClientEntry = ClientEntry {
    name: "java-fabric8",
    familiar_names: &["fabric8"],
    trust: TRUST_STORE,
    recognition: Recognition {
        // A tunnel is opened by the HTTP library below it, which was `OkHttp` until version 7.
        user_agents: &["fabric8-kubernetes-client/#", "okhttp/*"],
        layouts: &[OKHTTP_CONNECT],
        socks: EVERY_SOCKS,
        ..IN_JVM
    },
    versions: &[
        Dialect {
            title: "fabric8 before 6.1",
            bare_proxy: Route::Error,
            lists: Lists::Read(&[FABRIC8_LIST]),
            ..ANY_FABRIC8
        },
        Dialect {
            title: "fabric8 before 6.5",
            since: "6.1",
            bare_proxy: Route::Error,
            lists: Lists::Read(&[FABRIC8_6_1]),
            ..ANY_FABRIC8
        },
        Dialect { since: "6.5", lists: Lists::Read(&[FABRIC8_6_5]), ..ANY_FABRIC8 },
        // IPv6 came to 6.13.5 and 7.1 together.
        Dialect { since: "6.13.5", lists: Lists::Read(&[FABRIC8_IPV6]), ..ANY_FABRIC8 },
        Dialect { since: "7", lists: Lists::Read(&[FABRIC8_6_5]), ..ANY_FABRIC8 },
        Dialect { since: "7.1", lists: Lists::Read(&[FABRIC8_IPV6]), ..ANY_FABRIC8 },
    ],
};

pub const HTTP_CLIENT: ClientEntry = ClientEntry {
    name: "java-httpclient",
    familiar_names: &[],
    trust: TRUST_STORE,
    recognition: Recognition {
        user_agents: &["Java-http-client/*"],
        layouts: &[
            RequestLayout::connect(&["Host"]),
            RequestLayout::plain(&["Host", "User-Agent"]),
        ],
        ..IN_JVM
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
    familiar_names: &["java"],
    trust: TRUST_STORE,
    recognition: Recognition {
        user_agents: &["Java/*"],
        // A Jenkins agent obeys the properties where they name a proxy.
        scripts: JENKINS_AGENT,
        layouts: &[URL_CONNECTION_CONNECT, URL_CONNECTION_PLAIN],
        socks: EVERY_SOCKS,
        ..IN_JVM
    },
    versions: &[JVM_WITH_SOCKS],
};

pub const OKHTTP: ClientEntry = ClientEntry {
    name: "java-okhttp",
    familiar_names: &["okhttp"],
    trust: TRUST_STORE,
    recognition: Recognition {
        user_agents: &["okhttp/*"],
        layouts: &[OKHTTP_CONNECT],
        socks: EVERY_SOCKS,
        ..IN_JVM
    },
    versions: &[Dialect { measured: &[], ..JVM_WITH_SOCKS }],
};

pub const JENKINS: ClientEntry = ClientEntry {
    name: "jenkins-remoting",
    familiar_names: &["jenkins"],
    trust: TRUST_STORE,
    recognition: Recognition {
        needs_script: true,
        user_agents: &["Java/*"],
        scripts: JENKINS_AGENT,
        layouts: &[RequestLayout::connect(&["Host"]), URL_CONNECTION_PLAIN],
        ..IN_JVM
    },
    versions: &[Dialect {
        title: "the Jenkins agent",
        // This also serves the tunnel to the controller's agent port, which carries no HTTPS.
        http: &[Unless { name: "http_proxy", overridden_by: "-Dhttp.proxyHost" }],
        https: &[],
        bare_proxy: Route::Direct,
        socks_proxy: Route::Direct,
        lists: Lists::Read(&[JENKINS_LIST]),
        exempt: Exempt::Loopback,
        caveat: Some("from 3.28; for HTTPS, or with -Dhttp.proxyHost, the JVM's rules apply"),
        ..USUAL
    }],
};

const IN_JVM: Recognition =
    Recognition { runtime: &["java"], libraries: &["libjvm.so"], ..Recognition::NONE };
const JENKINS_AGENT: Patterns = &[
    "agent.jar",
    "slave.jar",
    "remoting.jar",
    "hudson.remoting.Launcher",
    "hudson.remoting.jnlp.Main",
];

const OKHTTP_CONNECT: RequestLayout =
    RequestLayout::connect(&["Host", "Proxy-Connection", "User-Agent"]);
const URL_CONNECTION_HEADERS: &[&str] = &["User-Agent", "Host", "Accept", "Proxy-Connection"];
const URL_CONNECTION_CONNECT: RequestLayout = RequestLayout::connect(URL_CONNECTION_HEADERS);
const URL_CONNECTION_PLAIN: RequestLayout = RequestLayout::plain(URL_CONNECTION_HEADERS);

const JVM: Dialect = Dialect {
    title: "the JVM",
    measured: &["17.0.15"],
    lists: Lists::Read(&[LIST]),
    exempt: Exempt::Defaults(&["localhost", "127.*", "[::1]", "0.0.0.0", "[::0]"]),
    ..USUAL
};

const JVM_WITH_SOCKS: Dialect = Dialect {
    http: &[FirstFilled(&["-Dhttp.proxyHost", "-DproxyHost", "-DsocksProxyHost"])],
    https: &[FirstFilled(&["-Dhttps.proxyHost", "-DproxyHost", "-DsocksProxyHost"])],
    ..JVM
};

/// `sun.net.spi.DefaultProxySelector`, which uses this property for HTTPS too.
const LIST: Reading = Reading {
    from: FirstSet(&["-Dhttp.nonProxyHosts"]),
    split: Split::AnyOf(&['|']),
    rules: &[Rule::Glob],
};

/// fabric8 makes each variable's name from a property's, so it knows only upper case.
const ANY_FABRIC8: Dialect = Dialect {
    title: "fabric8",
    http: &[FirstFilled(&["HTTP_PROXY", "ALL_PROXY"])],
    https: &[FirstFilled(&["HTTPS_PROXY", "ALL_PROXY"])],
    caveat: Some("a name also goes direct if it resolves to a listed address"),
    ..USUAL
};

// fabric8: `HttpClientUtils`. From 6.1 it throws on reaching an entry with a `*` or a space.
const FABRIC8_IPV4: Rule = Rule::Text(Text { hosts: Hosts::Ipv4, ..EQUAL });
const FABRIC8_TEXT: Text = Text { subjects: &[Compared::Bracketed], ..ENDINGS };
const FABRIC8_NAMES: Rule = Rule::PlainTextUnlessAddress(FABRIC8_TEXT);
const FABRIC8_LIST: Reading = Reading {
    from: FirstFilled(&["NO_PROXY"]),
    split: Split::VerbatimWithoutTail,
    rules: &[
        FABRIC8_IPV4,
        Rule::Range(Range::Ipv4TwoDigits),
        Rule::TextUnlessAddress(Text { bare: Anywhere, dotted: Anywhere, ..FABRIC8_TEXT }),
    ],
};
const FABRIC8_6_1: Reading = Reading {
    split: Split::VerbatimWhilePlain,
    rules: &[
        FABRIC8_IPV4,
        Rule::Range(Range::Ipv4TwoDigits),
        FABRIC8_NAMES,
        Rule::OnlyPlainEntries,
    ],
    ..FABRIC8_LIST
};
const FABRIC8_6_5: Reading = Reading {
    rules: &[FABRIC8_IPV4, Rule::Range(Range::Ipv4Strict), FABRIC8_NAMES, Rule::OnlyPlainEntries],
    ..FABRIC8_6_1
};
const FABRIC8_IPV6: Reading = Reading {
    rules: &[
        Rule::Address(Address::Bare),
        Rule::Range(Range::Cidr),
        FABRIC8_NAMES,
        Rule::OnlyPlainEntries,
    ],
    ..FABRIC8_6_1
};

/// `hudson.remoting.NoProxyEvaluator`.
const JENKINS_LIST: Reading = Reading {
    from: FirstSet(LOWER_THEN_UPPER),
    split: Split::CommasElseBars,
    rules: &[
        Rule::Address(Address::Bare),
        Rule::Range(Range::Ipv4Inner),
        Rule::TextUnlessAddress(Text {
            hosts: Hosts::Names,
            dotted: EndingInName,
            starred: EndingInName,
            ..ENDINGS
        }),
    ],
};

const TRUST_STORE: TrustSetting = TrustSetting::Other(
    "Import it into a copy of the JVM's lib/security/cacerts with `keytool -importcert`, and name \
     that copy in -Djavax.net.ssl.trustStore. The property replaces the public roots, which the copy keeps.",
);
