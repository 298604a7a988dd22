//! The names of the variables and the JVM properties that can decide a route.

/// The prefixes of the variables and arguments that matter, to be matched without regard to case.
pub const WANTED: &[&str] = &[
    "no_proxy=",
    "http_proxy=",
    "https_proxy=",
    "all_proxy=",
    "ftp_proxy=",
    "grpc_proxy=",
    "no_grpc_proxy=",
    "KUBERNETES_SERVICE_HOST=",
    "NODE_USE_ENV_PROXY=",
    "JAVA_TOOL_OPTIONS=",
    "JDK_JAVA_OPTIONS=",
    "JAVA_OPTS=",
    "_JAVA_OPTIONS=",
    "-Dhttp.proxyHost=",
    "-Dhttps.proxyHost=",
    "-DproxyHost=",
    "-DsocksProxyHost=",
    "-Dhttp.proxyPort=",
    "-Dhttps.proxyPort=",
    "-DproxyPort=",
    "-DsocksProxyPort=",
    "-Dhttp.nonProxyHosts=",
    "-Dhttps.nonProxyHosts=",
];

/// Whether a setting that starts with `prefix`, one of [`WANTED`], can make a client use a proxy.
pub fn may_name_proxy(prefix: &str) -> bool {
    let name = prefix.trim_end_matches('=');
    !is_list(name) && !is_port(name) && name != API_SERVER && name != NODE_OPT_IN
}

/// Where JVM properties come from, weakest first. The empty name is the command line.
pub(crate) const JVM_SOURCES: [&str; 5] =
    ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "JAVA_OPTS", "", "_JAVA_OPTIONS"];

/// The kubelet gives every container this variable.
pub(crate) const API_SERVER: &str = "KUBERNETES_SERVICE_HOST";

/// Node's own `fetch` and `http` read the proxy variables only when this is 1.
pub(crate) const NODE_OPT_IN: &str = "NODE_USE_ENV_PROXY";

/// The list, in the letter cases that clients read.
pub const BOTH_CASES: [&str; 2] = ["no_proxy", "NO_PROXY"];

/// The list of a JVM.
pub(crate) const JVM_LIST: &str = "-Dhttp.nonProxyHosts";
/// Looks like its list for HTTPS, but no JVM reads it.
pub(crate) const UNREAD_JVM_LIST: &str = "-Dhttps.nonProxyHosts";

/// Whether the setting called `name` lists the hosts that bypass the proxy.
pub fn is_list(name: &str) -> bool {
    name.ends_with("nonProxyHosts") || name.get(..3).is_some_and(|n| n.eq_ignore_ascii_case("no_"))
}

pub(crate) fn is_port(name: &str) -> bool {
    name.ends_with("Port")
}

/// Whether `name` is that of a JVM property.
pub fn is_property(name: &str) -> bool {
    name.starts_with("-D")
}

/// Whether the variable or property called `name` can decide a route.
pub fn is_proxy_setting(name: &str) -> bool {
    WANTED.iter().filter_map(|prefix| prefix.strip_suffix('=')).any(|wanted| {
        if wanted.ends_with("_proxy") { wanted.eq_ignore_ascii_case(name) } else { wanted == name }
    })
}

/// Whether the setting called `name` holds the URL or the host of a proxy.
pub fn names_proxy(name: &str) -> bool {
    is_proxy_setting(name) && may_name_proxy(name) && !JVM_SOURCES.contains(&name)
}
