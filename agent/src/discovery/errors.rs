//! Says what an error of the API client means, and how to show it.

use proxywatch_dialects::printable;

/// The HTTP status, if the API server answered.
pub fn status(error: &anyhow::Error) -> Option<u16> {
    error.chain().find_map(|cause| match cause.downcast_ref() {
        Some(kube::Error::Api(status)) => Some(status.code),
        _ => None,
    })
}

/// Whether the API server has answered, and would answer the same if asked again soon.
pub fn is_refusal(error: &anyhow::Error) -> bool {
    status(error).is_some_and(|code| (400..500).contains(&code) && !matches!(code, 408 | 429))
}

/// The cause, without a parser's message: that may quote an object, and a pod holds secrets.
pub fn describe(error: &anyhow::Error) -> String {
    let text = match error.chain().find_map(|cause| cause.downcast_ref()) {
        Some(kube::Error::Api(status)) if status.code == 401 => {
            "401, the API server does not accept these credentials; they may have expired".into()
        }
        Some(kube::Error::Api(status)) => format!("{} {}", status.code, status.message),
        Some(kube::Error::SerdeError(_)) => "the answer could not be read".into(),
        Some(kube::Error::Auth(_)) => "the credentials could not be obtained".into(),
        _ if error.chain().any(is_timeout) => "no answer came in time".into(),
        _ => error.root_cause().to_string(),
    };
    printable(text.as_bytes())
}

fn is_timeout(cause: &(dyn std::error::Error + 'static)) -> bool {
    cause
        .downcast_ref::<std::io::Error>()
        .is_some_and(|it| it.kind() == std::io::ErrorKind::TimedOut)
}
