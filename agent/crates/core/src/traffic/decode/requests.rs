//! The client's side of an HTTP/1 connection: one head after another, with bodies stepped over.

use std::mem;

use proxywatch_dialects::{AuthSchemes, Protocol, Shape, Target};

use super::body::{Body, BodyProgress};
use super::lines::{HEADER_BYTES, Lines, header};
use super::request_line::{Method, RequestLine, could_start, starts_request};
use super::{Relay, Request};

/// The longest request head that is read. A Negotiate token fits.
pub const MAX_HEAD: usize = 16 << 10;

/// What the client's bytes have come to.
#[derive(Debug)]
pub(super) enum RequestStep {
    /// A head has ended. There is no request if it was for a web server.
    Head(Method, Option<Request>),
    /// A head for a proxy is too long. It will end as one without a request.
    TooLarge,
    /// These bytes are not a request, and it is not known where the next one starts.
    Lost,
}

#[derive(Debug, Default)]
enum RequestState {
    #[default]
    Line,
    Headers(Box<Head>),
    Body(Body),
    /// The client asked whether to send its body and has not begun; if `refused`, it may never.
    Expecting {
        body: Body,
        refused: bool,
    },
    Lost,
}

#[derive(Debug, Default)]
struct Head {
    method: Method,
    request: Option<Request>,
    body: Body,
    expects_continue: bool,
}

#[derive(Debug, Default)]
pub(super) struct Requests {
    state: RequestState,
    lines: Lines,
    head_bytes: usize,
}

impl Requests {
    /// Reads from `input` until something has happened or it is empty.
    pub fn read(&mut self, input: &mut &[u8]) -> Option<RequestStep> {
        loop {
            match &mut self.state {
                RequestState::Body(body) if body.may_have_ended() && starts_request(input) => {
                    if !body.may_end_here() {
                        return Some(self.lose());
                    }
                    self.state = RequestState::Line;
                }
                RequestState::Body(body) => match body.skip(&mut self.lines, input) {
                    BodyProgress::Unfinished => return None,
                    BodyProgress::Finished => self.state = RequestState::Line,
                    BodyProgress::Lost => return Some(self.lose()),
                },
                _ if input.is_empty() => return None,
                RequestState::Expecting { body, refused } => {
                    let line = input.split(|&b| b == b'\r').next().and_then(RequestLine::parse);
                    let abandoned = *refused && line.is_some();
                    self.state =
                        if abandoned { RequestState::Line } else { RequestState::Body(*body) };
                }
                RequestState::Lost => self.search(input),
                RequestState::Line | RequestState::Headers(_) => {
                    if let Some(step) = self.head_line(input) {
                        return Some(step);
                    }
                }
            }
        }
    }

    fn head_line(&mut self, input: &mut &[u8]) -> Option<RequestStep> {
        if self.head_bytes == MAX_HEAD {
            self.head_bytes += 1;
            return self.too_large();
        }
        let keep = if matches!(self.state, RequestState::Line) { MAX_HEAD } else { HEADER_BYTES };
        // Stopping at the limit lets it be noticed before the head can end.
        let room = MAX_HEAD.checked_sub(self.head_bytes).unwrap_or(usize::MAX);
        let mut allowed = &input[..input.len().min(room)];
        let before = allowed.len();
        let line = self.lines.next(&mut allowed, keep);
        *input = &input[before - allowed.len()..];
        self.head_bytes = self.head_bytes.saturating_add(before - allowed.len());
        let Some(line) = line else {
            let garbage =
                matches!(self.state, RequestState::Line) && !could_start(self.lines.unfinished());
            return garbage.then(|| self.lose());
        };
        match &mut self.state {
            RequestState::Headers(_) if line.is_empty() => return self.end_head(),
            RequestState::Headers(head) => head.note(&line),
            _ if line.is_empty() => self.head_bytes = 0,
            _ => {
                if let Some(line) = RequestLine::parse(&line) {
                    self.state = RequestState::Headers(Head::new(&line).into());
                } else {
                    let step = self.lose();
                    self.resume_at(&line);
                    return Some(step);
                }
            }
        }
        None
    }

    fn end_head(&mut self) -> Option<RequestStep> {
        let RequestState::Headers(head) = mem::take(&mut self.state) else { return None };
        self.head_bytes = 0;
        self.state = match head.body {
            _ if head.method == Method::Connect => RequestState::Line,
            Body::Undeclared | Body::Bytes(0) => RequestState::Line,
            body if head.expects_continue => RequestState::Expecting { body, refused: false },
            body => RequestState::Body(body),
        };
        Some(RequestStep::Head(head.method, head.request))
    }

    /// Gives up the request, but reads on so that its body is not taken for the next one.
    fn too_large(&mut self) -> Option<RequestStep> {
        if let RequestState::Headers(head) = &mut self.state {
            return head.request.take().map(|_| RequestStep::TooLarge);
        }
        let start = self.lines.unfinished();
        let for_proxy =
            !start.splitn(2, |&b| b == b' ').nth(1).unwrap_or_default().starts_with(b"/");
        self.lines.keep_end(1);
        self.state = RequestState::Headers(Box::default());
        for_proxy.then_some(RequestStep::TooLarge)
    }

    fn search(&mut self, input: &mut &[u8]) {
        match self.lines.next(input, usize::MAX) {
            Some(line) => self.resume_at(&line),
            None => self.lines.keep_end(MAX_HEAD / 2),
        }
    }

    fn resume_at(&mut self, line: &[u8]) {
        if let Some(line) = RequestLine::recover(line) {
            self.head_bytes = line.target.len().min(MAX_HEAD);
            self.state = RequestState::Headers(Head::new(&line).into());
        }
    }

    /// Gives up on the current message and looks for the next request line.
    pub fn lose(&mut self) -> RequestStep {
        (self.state, self.head_bytes) = (RequestState::Lost, 0);
        RequestStep::Lost
    }

    /// Ends the head that is being read, since the rest of it was not captured.
    pub fn cut_head(&mut self) -> Option<RequestStep> {
        let RequestState::Headers(head) = &mut self.state else { return None };
        head.body = Body::Undeclared;
        self.lines = Lines::default();
        self.end_head()
    }

    /// Steps over bytes that were not captured.
    pub fn skip_unseen(&mut self, length: u64) -> Option<RequestStep> {
        if let RequestState::Expecting { body, .. } = self.state {
            self.state = RequestState::Body(body);
        }
        self.lines = Lines::default();
        let still_framed = match &mut self.state {
            RequestState::Body(body) => body.skip_unseen(length),
            RequestState::Lost => return None,
            _ => false,
        };
        (!still_framed).then(|| self.lose())
    }

    /// Notes that every request so far has had its final answer.
    pub fn all_answered(&mut self) {
        match &mut self.state {
            RequestState::Expecting { refused, .. } => *refused = true,
            RequestState::Body(body) => body.allow_for_wrap(),
            _ => {}
        }
    }

    /// Whether a head has begun that may be for a proxy, and has not ended.
    pub fn is_mid_head(&self) -> bool {
        match &self.state {
            RequestState::Line => !self.lines.unfinished().trim_ascii().is_empty(),
            RequestState::Headers(head) => head.request.is_some(),
            _ => false,
        }
    }

    pub fn held_bytes(&self) -> usize {
        let has_head = matches!(self.state, RequestState::Headers(_));
        self.lines.unfinished().len() + if has_head { size_of::<Head>() } else { 0 }
    }
}

impl Head {
    fn new(line: &RequestLine<'_>) -> Self {
        let request = line.protocol().map(|protocol| {
            let mut target = Target::parse(line.target);
            target.scheme = target.scheme.filter(|_| protocol == Protocol::Http);
            Request { shape: Shape::of(line.http_10, []), ..Request::new(protocol, target) }
        });
        Self { method: line.method, request, ..Self::default() }
    }

    fn note(&mut self, line: &[u8]) {
        let Some((name, value)) = header(line) else { return };
        self.body.declare(name, value);
        self.expects_continue |= name.eq_ignore_ascii_case(b"expect");
        let Some(request) = &mut self.request else { return };
        request.shape.push(name);
        if name.eq_ignore_ascii_case(b"host") {
            request.target.clarify(value);
        } else if name.eq_ignore_ascii_case(b"user-agent") {
            request.user_agent = Some(String::from_utf8_lossy(value).into_owned());
        } else if name.eq_ignore_ascii_case(b"x-forwarded-uri") {
            request.relay = Relay::parse(value).map(Box::new);
        } else if name.eq_ignore_ascii_case(b"proxy-authorization") {
            request.credentials = AuthSchemes::of_credentials(value);
        }
    }
}
