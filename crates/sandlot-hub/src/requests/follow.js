// Shows the page as it is now, each second, until its request has ended.
async function follow() {
  try {
    const answer = await fetch(location.href);
    if (answer.ok) {
      const fresh = new DOMParser().parseFromString((await answer.text()).replace(/<style>[^]*?<\/style>/, ""), "text/html");
      document.querySelector("main").replaceWith(fresh.querySelector("main"));
    }
  } catch {
    // The hub may be starting again.
  }
  followLater();
}

function followLater() {
  if (document.querySelector("[data-live]")) setTimeout(follow, 1000);
}

followLater();
