// Submits again a form that came from a tab opened before the latest login.

document.querySelector("#resend button").click();
