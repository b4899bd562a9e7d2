//! A request and its response, apart from HTTP, so that they can also travel to and from a pod.

use std::sync::Arc;
use std::time::SystemTime;

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

/// A slot's number, or `None` for the game.
pub type Caller = Option<usize>;

/// Answers requests. Dropping its future means that the caller has hung up.
pub type Handler = Arc<dyn Fn(Request) -> BoxFuture<'static, Response> + Send + Sync>;

/// A way to ask a model, which decides the shape of the request, the reply and the errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    /// Anthropic's Messages.
    Messages,
    /// OpenAI's chat completions.
    Chat,
    /// TypeSafe's System One, which Jev answers.
    SystemOne,
    /// Bedrock's InvokeModel, with a Messages body.
    Invoke,
    /// Bedrock's Converse.
    Converse,
}

/// The chat format that an upstream speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    /// Chat completions, as at OpenAI, OpenRouter, Ollama, llama.cpp and vLLM.
    OpenAi,
    /// Messages.
    Anthropic,
}

/// What a program has sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// Whose address it came to.
    pub caller: Caller,
    /// `None` asks for `/spend`.
    pub route: Option<Route>,
    /// Bedrock's routes name the model here, and not in the body.
    pub model_in_path: Option<String>,
    /// Those that the relay reads or passes on, with names in lower case.
    pub headers: Vec<(String, String)>,
    /// It should be JSON.
    pub body: String,
    /// By the clock of the machine that runs the program.
    pub received: SystemTime,
}

/// What goes back to it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Response {
    /// The HTTP status.
    pub status: u16,
    /// Each name comes once.
    pub headers: Vec<(String, String)>,
    /// JSON.
    pub body: String,
    /// The episode is void, so playing on would only cost time.
    pub ends_the_episode: bool,
}

impl Response {
    pub(crate) fn new(status: u16, body: String) -> Self {
        let response = Self {
            status,
            headers: Vec::new(),
            body,
            ends_the_episode: false,
        };
        response.with("content-type", "application/json")
    }

    pub(crate) fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.to_owned(), value.to_string()));
        self
    }

    /// Clients look for the id under different names, and some demand that those agree.
    pub(crate) fn with_call_id(self, id: &str) -> Self {
        self.with("x-softmax-llm-call-id", id)
            .with("request-id", id)
            .with("x-request-id", id)
    }
}
