//! The clients of Python.

use super::usual::{DOMAINS, EVERY_SOCKS, HTTP, HTTPS, USUAL, USUAL_LIST};
use crate::model::Coverage::{Ending, Exact, Nothing};
use crate::model::Lookup::{AnyCase, FirstFilled, FirstSet};
use crate::model::{
    Address, Case, ClientEntry, Compared, Dialect, Hosts, Lists, Lookup, Patterns, Range, Reading,
    Recognition, RequestLayout, Route, Rule, Split, Text, Trim, TrustSetting,
};
use crate::syntax::Protocol;

pub const AIOHTTP: ClientEntry = ClientEntry {
    name: "python-aiohttp",
    familiar_names: &["aiohttp"],
    trust: TrustSetting::Replaces("SSL_CERT_FILE"),
    recognition: Recognition {
        user_agents: &["aiohttp/*"],
        opt_in: Some("If the program uses aiohttp, it must also pass trust_env=True."),
        layouts: &[RequestLayout::connect(AIOHTTP_HEADERS), RequestLayout::plain(AIOHTTP_HEADERS)],
        ..IN_PYTHON
    },
    versions: &[Dialect {
        title: "aiohttp",
        measured: &["3.14.5"],
        lists: Lists::Read(&[AIOHTTP_LIST]),
        caveat: Some("only with trust_env=True"),
        ..PYTHON_WITHOUT_ALL
    }],
};

pub const BOTOCORE: ClientEntry = ClientEntry {
    name: "python-botocore",
    familiar_names: &["aws", "boto3", "botocore"],
    trust: TrustSetting::Replaces("AWS_CA_BUNDLE"),
    recognition: Recognition {
        user_agents: &["Botocore/*", "Boto3/*", "aws-cli/*"],
        program_agents: &["aws-cli/*"],
        programs: &["aws"],
        scripts: &["aws", "awscli"],
        layouts: &[
            OLD_CONNECT,
            NEW_CONNECT,
            RequestLayout::plain(&["Host", "Accept-Encoding", "User-Agent"]),
        ],
        ..IN_PYTHON
    },
    versions: &[Dialect {
        title: "botocore",
        measured: &["1.45.8"],
        socks_proxy: Route::Error,
        // `should_bypass_proxies` in `botocore/utils.py` asks urllib about the URL's authority.
        lists: Lists::Read(&[URLLIB_LIST]),
        ..PYTHON_WITHOUT_ALL
    }],
};

pub const GRPCIO: ClientEntry = ClientEntry {
    name: "python-grpcio",
    familiar_names: &["grpcio"],
    trust: TrustSetting::Replaces("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"),
    recognition: Recognition {
        user_agents: &["grpc-httpcli/*"],
        layouts: &[RequestLayout::connect(&["Host", "User-Agent"])],
        ..IN_PYTHON
    },
    versions: &[Dialect {
        title: "gRPC's C core",
        measured: &["1.86.1"],
        http: GRPC_PROXY,
        https: GRPC_PROXY,
        bare_proxy: Route::Direct,
        socks_proxy: Route::Direct,
        lists: Lists::Read(&[GRPC_LIST]),
        ..USUAL
    }],
};

pub const HTTPX: ClientEntry = ClientEntry {
    name: "python-httpx",
    familiar_names: &["httpx"],
    trust: TrustSetting::Replaces("SSL_CERT_FILE"),
    recognition: Recognition {
        user_agents: &["python-httpx/*"],
        layouts: &[
            RequestLayout::connect(&["Host", "Accept"]),
            RequestLayout::plain(&[
                "Host",
                "Accept",
                "Accept-Encoding",
                "Connection",
                "User-Agent",
            ]),
        ],
        socks: &[Protocol::Socks5],
        ..IN_PYTHON
    },
    versions: &[Dialect {
        title: "httpx",
        measured: &["0.29.0"],
        lists: Lists::Read(&[HTTPX_LIST]),
        ..PYTHON
    }],
};

pub const KUBERNETES: ClientEntry = ClientEntry {
    name: "python-kubernetes",
    familiar_names: &[],
    trust: TrustSetting::Other(
        "The Kubernetes client trusts only the CA in its kubeconfig, so add it there.",
    ),
    recognition: Recognition {
        user_agents: &["OpenAPI-Generator/#/python"],
        scripts: &["AnsiballZ_k8s*"],
        layouts: &[
            OLD_CONNECT,
            NEW_CONNECT,
            RequestLayout::plain(&["Accept-Encoding", "Accept", "Host", "User-Agent"]),
        ],
        ..IN_PYTHON
    },
    versions: &[
        Dialect {
            title: "Python kubernetes before 34",
            measured: &["33.1.0"],
            http: &[],
            https: &[],
            lists: Lists::Ignored { remedy: "set no_proxy on the client's Configuration" },
            ..ANY_KUBERNETES
        },
        Dialect {
            title: "Python kubernetes 34 or 35",
            since: "34",
            measured: &["34.1.0"],
            lists: Lists::Ignored { remedy: KUBERNETES_34_REMEDY },
            ..ANY_KUBERNETES
        },
        Dialect {
            since: "36",
            lists: Lists::Read(&[REQUESTS_2_34, KUBERNETES_36]),
            ..ANY_KUBERNETES
        },
        Dialect {
            since: "37",
            measured: &["37.0.3"],
            http: PYTHON.http,
            https: PYTHON.https,
            lists: Lists::Read(&[KUBERNETES_37]),
            ..ANY_KUBERNETES
        },
    ],
};

pub const REQUESTS: ClientEntry = ClientEntry {
    name: "python-requests",
    familiar_names: &["pip", "requests"],
    trust: TrustSetting::Replaces("REQUESTS_CA_BUNDLE"),
    recognition: Recognition {
        user_agents: &["python-requests/#", "pip/*"],
        program_agents: &["pip/*"],
        programs: PIP,
        scripts: PIP,
        layouts: &[
            OLD_CONNECT,
            NEW_CONNECT,
            RequestLayout::plain(&[
                "Host",
                "User-Agent",
                "Accept-Encoding",
                "Accept",
                "Connection",
            ]),
        ],
        socks: EVERY_SOCKS,
        ..IN_PYTHON
    },
    versions: &[
        Dialect {
            measured: &["2.32.5"],
            lists: Lists::Read(&[REQUESTS_LIST, PYTHON_HOST]),
            ..ANY_REQUESTS
        },
        Dialect {
            since: "2.34",
            measured: &["2.34.2"],
            lists: Lists::Read(&[REQUESTS_2_34, PYTHON_HOST]),
            ..ANY_REQUESTS
        },
    ],
};

pub const URLLIB: ClientEntry = ClientEntry {
    name: "python-urllib",
    familiar_names: &["ansible", "python", "urllib"],
    trust: TrustSetting::Replaces("SSL_CERT_FILE"),
    recognition: Recognition {
        user_agents: &["Python-urllib/*", "ansible-httpget", "ansible-galaxy/*"],
        program_agents: &["ansible-httpget", "ansible-galaxy/*"],
        // Other modules of Ansible bring libraries of their own.
        scripts: &["AnsiballZ_uri.py", "AnsiballZ_get_url.py", "ansible-galaxy"],
        layouts: &[
            OLD_CONNECT,
            NEW_CONNECT,
            RequestLayout::plain(&["Accept-Encoding", "Host", "User-Agent", "Connection"]),
        ],
        ..IN_PYTHON
    },
    versions: &[Dialect {
        title: "Python's urllib",
        measured: &["3.11.7", "3.15.1"],
        lists: Lists::Read(&[URLLIB_LIST]),
        ..PYTHON_WITHOUT_ALL
    }],
};

const IN_PYTHON: Recognition = Recognition {
    runtime: &["python*", "platform-python", "ansible*", "gunicorn*", "uvicorn", "celery"],
    libraries: &["libpython3*", "libpython2*"],
    ..Recognition::NONE
};
/// pip carries a copy of requests. `pip*` would take in `pipeline.py` too.
const PIP: Patterns = &["pip", "pip2", "pip3", "pip3.*"];

const AIOHTTP_HEADERS: &[&str] = &["Host", "Accept", "Accept-Encoding", "User-Agent"];

// The `CONNECT` of `http.client`, to which several libraries leave it.
const OLD_CONNECT: RequestLayout = RequestLayout::BARE_CONNECT;
const NEW_CONNECT: RequestLayout = RequestLayout::connect(&["Host"]);

const PYTHON: Dialect = Dialect {
    http: &[AnyCase("http_proxy"), AnyCase("all_proxy")],
    https: &[AnyCase("https_proxy"), AnyCase("all_proxy")],
    ..USUAL
};
const PYTHON_WITHOUT_ALL: Dialect =
    Dialect { http: &[AnyCase("http_proxy")], https: &[AnyCase("https_proxy")], ..USUAL };
const ANY_REQUESTS: Dialect = Dialect { title: "Python requests", ..PYTHON };

const KUBERNETES_PROXY: &[Lookup] = &[FirstFilled(HTTP), FirstFilled(HTTPS)];
const ANY_KUBERNETES: Dialect = Dialect {
    title: "Python kubernetes",
    http: KUBERNETES_PROXY,
    https: KUBERNETES_PROXY,
    ..USUAL
};
const KUBERNETES_34_REMEDY: &str =
    "upgrade the kubernetes package to 36 or later, or set no_proxy on its Configuration";

const GRPC_PROXY: &[Lookup] = &[FirstSet(&["grpc_proxy", "https_proxy", "http_proxy"])];

// Python: `proxy_bypass_environment` in `urllib.request`, to which callers pass different things.
const PYTHON_NAMES: Text = Text { trim: Trim::RepeatedLeadingDots, ..DOMAINS };
const PYTHON_HOST: Reading = Reading {
    from: AnyCase("no_proxy"),
    split: Split::Commas,
    rules: &[Rule::StarAlone, Rule::Text(PYTHON_NAMES)],
};
const URLLIB_LIST: Reading = Reading {
    rules: &[
        Rule::StarAlone,
        Rule::Text(Text { subjects: &[Compared::Bracketed, Compared::Authority], ..PYTHON_NAMES }),
    ],
    ..PYTHON_HOST
};
const AIOHTTP_LIST: Reading = Reading {
    rules: &[
        Rule::StarAlone,
        Rule::Text(Text { subjects: &[Compared::ShortHost], ..PYTHON_NAMES }),
    ],
    ..PYTHON_HOST
};

// requests: `should_bypass_proxies` tries these, then asks urllib about the bare host.
const REQUESTS_NAMES: Text = Text {
    hosts: Hosts::AllButIpv4,
    subjects: &[Compared::Host, Compared::HostAndWrittenPort],
    case: Case::HostLowered,
    ..PYTHON_NAMES
};
const REQUESTS_LIST: Reading = Reading {
    from: USUAL_LIST,
    split: Split::CommasWithoutSpaces,
    rules: &[
        Rule::Range(Range::Ipv4),
        Rule::Text(Text { bare: Ending, dotted: Ending, ..REQUESTS_NAMES }),
        Rule::Text(REQUESTS_IPV4),
    ],
};
const REQUESTS_2_34: Reading = Reading {
    rules: &[Rule::Range(Range::Ipv4), Rule::Text(REQUESTS_NAMES), Rule::Text(REQUESTS_IPV4)],
    ..REQUESTS_LIST
};
const REQUESTS_IPV4: Text = Text { hosts: Hosts::Ipv4, bare: Exact, dotted: Nothing, ..DOMAINS };

/// `get_environment_proxies` in `httpx/_utils.py`.
const HTTPX_LIST: Reading =
    Reading { rules: &[Rule::Star(Hosts::All), Rule::UrlPattern], ..PYTHON_HOST };

/// The Kubernetes client 36 picks the variable and hands it to requests.
const KUBERNETES_36: Reading = Reading { from: USUAL_LIST, ..PYTHON_HOST };
/// `should_bypass_proxies` in `kubernetes/client/rest.py`.
const KUBERNETES_37: Reading = Reading {
    rules: &[
        Rule::Star(Hosts::All),
        Rule::Range(Range::CidrOrNetmask),
        Rule::Address(Address::Bare),
        Rule::Text(Text { subjects: &[Compared::Host, Compared::Authority], ..PYTHON_NAMES }),
    ],
    ..PYTHON_HOST
};

/// `http_proxy_mapper.cc` in gRPC's core.
const GRPC_LIST: Reading = Reading {
    from: FirstSet(&["no_grpc_proxy", "no_proxy"]),
    split: Split::Commas,
    rules: &[Rule::Text(DOMAINS), Rule::Range(Range::CidrClamped)],
};
