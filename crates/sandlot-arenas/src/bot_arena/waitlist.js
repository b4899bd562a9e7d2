byId("join").onsubmit = async (event) => {
  event.preventDefault();
  const joined = callHub("POST", "/arena/v1/waitlist", null, { email: byId("email").value });
  byId("said").textContent = await joined.then(
    () => "You are on the list. No mail is sent, so ask this hub's operator to approve you.",
    (error) => error.message,
  );
};
