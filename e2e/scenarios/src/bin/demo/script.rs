//! The demo's model when it is given no real one. It knows one issue and one review, and does not think.

use std::time::Duration;

use serde_json::json;
use superagent_test_models::{Answer, Request};

use crate::story::{ISSUE_TITLE, REVIEW};

/// Long enough for a person to see each step in `kubectl get workers`.
const PACE: Duration = Duration::from_secs(2);
const OFF_SCRIPT: &str = "I am the demo's scripted model, and know only its one story. Run `make demo` with \
                          MODEL_URL, MODEL_NAME and MODEL_KEY to give me real work.";
const FIX: &str = "    return cents - cents * percent // 100\n";
const GUARD: &str =
    "    if not 0 <= percent <= 100:\n        raise ValueError(\"percent must be from 0 to 100\")\n";
const GUARD_TEST: &str = "
    def test_refuses_more_than_everything(self):
        with self.assertRaises(ValueError):
            discounted(2000, 101)
";

pub fn answer(request: &Request) -> Answer {
    if request.is_watchdogs() {
        return Answer::text(OFF_SCRIPT);
    }
    let answer = if request.is_routers() { route(request) } else { work(request) };
    answer.after(tokio::time::sleep(PACE))
}

fn route(request: &Request) -> Answer {
    let title = if request.news().contains(ISSUE_TITLE) { "Fix the discount" } else { "Answer a message" };
    Answer::call(
        "dispatch",
        json!({"triggers": request.to_decide(), "title": title, "task": format!("{title}.")}),
    )
}

fn work(request: &Request) -> Answer {
    let news = request.news();
    let report = |state: &str, text: &str| json!({"state": state, "text": text, "quiet": text != OFF_SCRIPT});
    let deliver = |message: &str| json!({"command": format!("python3 -m unittest && git commit -qam '{message}' && git push")});
    if request.turn() == 0 && news.contains(ISSUE_TITLE) {
        Answer::call("report", report("progress", "Reproducing the failure"))
            .and("read", json!({"path": "prices.py"}))
            .and("run", json!({"command": "python3 -m unittest"}))
    } else if news.contains("AssertionError: 1990 != 1800") {
        let body = "`discounted` took the percentage off as cents. It now takes that share of the price, and the test passes.\n\nFixes #1";
        Answer::call("edit", json!({"path": "prices.py", "old": "    return cents - percent\n", "new": FIX}))
            .and("run", deliver("Take a share of the price, not cents"))
            .and("open_pull_request", json!({"title": "Take the discount as a percentage", "body": body}))
    } else if news.contains(REVIEW) {
        let last_line = "        self.assertEqual(discounted(2000, 10), 1800)\n";
        Answer::call("report", report("progress", "Working on the review"))
            .and("edit", json!({"path": "prices.py", "old": FIX, "new": format!("{GUARD}{FIX}")}))
            .and("edit", json!({"path": "test_prices.py", "old": last_line, "new": format!("{last_line}{GUARD_TEST}")}))
            .and("run", deliver("Refuse a percentage outside 0 to 100"))
    } else if news.contains("kind=merged") || news.contains("kind=closed") {
        Answer::call("report", report("done", "The pull request is closed"))
    } else if news.contains("Still running") {
        Answer::call("report", report("waiting", "Waiting for a command"))
    } else if news.contains("Ran 2 tests") && news.contains("[exit 0]") {
        Answer::call("report", report("waiting", "Pushed the requested change"))
    } else if news.contains(" is open at ") {
        Answer::call("report", report("waiting", "Waiting for a review"))
    } else {
        Answer::call("report", report("done", OFF_SCRIPT))
    }
}
