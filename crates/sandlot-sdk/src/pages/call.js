// A call to the hub's JSON routes. A refusal is thrown, with its message and its `status`.
async function callHub(method, path, token, body) {
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(path, { method, headers, body: body && JSON.stringify(body) });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.message ?? answer.detail), { status: response.status });
  return answer;
}

const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));
