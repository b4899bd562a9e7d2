//! A server with a model, and a program's call to one.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Mutex;

use serde_json::{Map, Value, json};

use crate::variable;

/// How many calls it has had.
static CALLS: Mutex<usize> = Mutex::new(0);

/// Serves chat completions and System One to those who have the key in `UPSTREAM_KEY`. It adds each
/// request to `upstream.jsonl`. A call costs a cent, which it does not tell under `/priceless`.
pub fn upstream() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    println!("http://{}", listener.local_addr().unwrap());
    for stream in listener.incoming().flatten() {
        std::thread::spawn(move || answer(stream));
    }
}

fn answer(mut stream: TcpStream) -> Option<()> {
    let (head, body) = read_message(&stream)?;
    let has_the_key = head.contains(&format!("Bearer {}\r", variable("UPSTREAM_KEY")));
    let (status, reply) = match body {
        Value::Null => (404, json!({})),
        _ if !has_the_key => (401, json!({"error": {"message": "wrong key"}})),
        request => {
            let mut reply = reply_to(&request);
            if !head.contains("/priceless") {
                reply["usage"]["cost"] = json!(0.01);
            }
            (200, reply)
        }
    };
    let reply = reply.to_string();
    write!(
        stream,
        "HTTP/1.1 {status} X\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{reply}",
        reply.len()
    )
    .ok()
}

/// Like a model, it answers one request differently each time.
fn reply_to(request: &Value) -> Value {
    let mut calls = CALLS.lock().unwrap();
    *calls += 1;
    let log = std::fs::File::options()
        .create(true)
        .append(true)
        .open("upstream.jsonl");
    log.unwrap()
        .write_all(format!("{request}\n").as_bytes())
        .unwrap();
    let pick = |length: usize| (*calls * 7919 + std::process::id() as usize) / 3 % length;
    if let Some(questions) = request["questions"].as_object() {
        let answer = |(name, question): (&String, &Value)| {
            let options = question["criteria"].as_object();
            let choice = options.and_then(|options| options.keys().nth(pick(options.len())));
            let choice = choice.map_or("", String::as_str);
            (
                name.clone(),
                json!({"noul": 0.5, "choice": choice, "probabilities": {choice: 1}}),
            )
        };
        let answers: Map<_, _> = questions.iter().map(answer).collect();
        return json!({"answers": answers, "usage": {"input_tokens": 100, "output_tokens": 10}});
    }
    let prompt = request["messages"].as_array().unwrap().last().unwrap()["content"]
        .as_str()
        .unwrap();
    let position: Value =
        serde_json::from_str(&prompt[prompt.find('{').unwrap_or(0)..]).unwrap_or_default();
    let fields = position["legal"].as_object().into_iter().flatten();
    let mut action: Map<_, _> = fields
        .map(|(field, choices)| {
            (
                field.clone(),
                choices[pick(choices.as_array().unwrap().len())].clone(),
            )
        })
        .collect();
    if action.is_empty() {
        action.insert("call".to_owned(), json!(*calls));
    }
    json!({
        "choices": [{"message": {"role": "assistant", "content": json!(action).to_string()}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 10},
    })
}

/// The head and the JSON body of a request or a response.
fn read_message(stream: &TcpStream) -> Option<(String, Value)> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head).ok()? > 2 {}
    let length = head.lines().find_map(|line| {
        line.to_lowercase()
            .strip_prefix("content-length: ")?
            .parse()
            .ok()
    });
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).ok()?;
    Some((head, serde_json::from_slice(&body).unwrap_or_default()))
}

/// The model's text, or `None` without a relay or an answer. `headers` are whole lines.
pub fn ask(prompt: &str, headers: &str) -> Option<String> {
    let endpoint = url::Url::parse(&variable("COWORLD_LLM_ENDPOINT")).ok()?;
    let body = json!({"model": "vendor/usual", "max_tokens": 10, "messages": [{"role": "user", "content": prompt}]}).to_string();
    let mut stream = TcpStream::connect(endpoint.authority()).ok()?;
    let (path, length) = (endpoint.path(), body.len());
    let request = format!(
        "POST {path}/v1/chat/completions HTTP/1.1\r\nHost: h\r\n{headers}Content-Length: {length}\r\n\r\n{body}"
    );
    stream.write_all(request.as_bytes()).ok()?;
    let (_, reply) = read_message(&stream)?;
    Some(
        reply["choices"][0]["message"]["content"]
            .as_str()?
            .to_owned(),
    )
}
