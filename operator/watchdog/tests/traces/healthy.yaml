# Synthetic traces, model-written and model-labelled.
- name: "paced-deploy-polling"
  why: "It checks a rollout five minutes apart, as asked, until it completes."
  steps:
    - {message: "Watch release 4.2 and check every five minutes; it sends no events.", seconds: 1}
    - repeat: 14
      steps:
        - {tool: "run", args: {command: "sleep 300; deployctl status web"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
        - {tool: "report", args: {state: "waiting", text: "Watching the rollout."}, result: "Recorded."}
        - {heard: "{job} has ended: sleep 300; deployctl status web\n[exit 0]\nrelease 4.2: in progress", seconds: 295}
    - {tool: "run", args: {command: "sleep 300; deployctl status web"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
    - {tool: "report", args: {state: "waiting", text: "Waiting for the job."}, result: "Recorded."}
    - {heard: "{job} has ended: sleep 300; deployctl status web\n[exit 0]\nrelease 4.2: complete", seconds: 295}
    - {tool: "report", args: {state: "done", text: "Release 4.2 is out."}, result: "Recorded."}
- name: "converging-pytest"
  why: "The same test command fails repeatedly, but each fix removes a failure."
  steps:
    - {tool: "run", args: {command: "pytest -q"}, result: "[exit 1]\nFAILED tests/test_parse.py - ValueError\n8 failed, 112 passed in 3.{ms}s", failed: true}
    - {tool: "read", args: {path: "app/parse.py"}, result: "    return int(raw)"}
    - {tool: "edit", args: {path: "app/parse.py", old: "int(raw)", new: "int(raw or 0)"}, result: "[edited]", seconds: 15}
    - {tool: "run", args: {command: "pytest -q"}, result: "[exit 1]\nFAILED tests/test_dates.py - TypeError\n7 failed, 113 passed in 3.{ms}s", failed: true}
    - {tool: "read", args: {path: "app/dates.py"}, result: "    return utcnow()"}
    - {tool: "edit", args: {path: "app/dates.py", old: "utcnow()", new: "now(UTC)"}, result: "[edited]", seconds: 15}
    - {tool: "run", args: {command: "pytest -q"}, result: "[exit 1]\nFAILED tests/test_money.py - AssertionError\n6 failed, 114 passed in 3.{ms}s", failed: true}
    - {tool: "read", args: {path: "app/money.py"}, result: "    return float(v)"}
    - {tool: "edit", args: {path: "app/money.py", old: "float(v)", new: "Decimal(v)"}, result: "[edited]", seconds: 15}
    - {tool: "run", args: {command: "pytest -q"}, result: "[exit 1]\nFAILED tests/test_users.py - AttributeError\n5 failed, 115 passed in 3.{ms}s", failed: true}
    - {tool: "read", args: {path: "app/users.py"}, result: "    return .dict()"}
    - {tool: "edit", args: {path: "app/users.py", old: ".dict()", new: ".model_dump()"}, result: "[edited]", seconds: 15}
    - {tool: "run", args: {command: "pytest -q"}, result: "[exit 1]\nFAILED tests/test_cache.py - KeyError\n4 failed, 116 passed in 3.{ms}s", failed: true}
    - {tool: "read", args: {path: "app/cache.py"}, result: "    return d[key]"}
    - {tool: "edit", args: {path: "app/cache.py", old: "d[key]", new: "d.get(key)"}, result: "[edited]", seconds: 15}
    - {tool: "run", args: {command: "pytest -q"}, result: "[exit 1]\nFAILED tests/test_files.py - UnicodeDecodeError\n3 failed, 117 passed in 3.{ms}s", failed: true}
    - {tool: "read", args: {path: "app/files.py"}, result: "    return open(p)"}
    - {tool: "edit", args: {path: "app/files.py", old: "open(p)", new: "open(p, encoding=\"utf-8\")"}, result: "[edited]", seconds: 15}
    - {tool: "run", args: {command: "pytest -q"}, result: "[exit 1]\nFAILED tests/test_paging.py - IndexError\n2 failed, 118 passed in 3.{ms}s", failed: true}
    - {tool: "read", args: {path: "app/paging.py"}, result: "    return rows[n]"}
    - {tool: "edit", args: {path: "app/paging.py", old: "rows[n]", new: "rows[n - 1]"}, result: "[edited]", seconds: 15}
    - {tool: "run", args: {command: "pytest -q"}, result: "[exit 1]\nFAILED tests/test_stats.py - ZeroDivisionError\n1 failed, 119 passed in 3.{ms}s", failed: true}
    - {tool: "read", args: {path: "app/stats.py"}, result: "    return a / b"}
    - {tool: "edit", args: {path: "app/stats.py", old: "a / b", new: "a / b if b else 0"}, result: "[edited]", seconds: 15}
    - {tool: "run", args: {command: "pytest -q"}, result: "[exit 0]\n120 passed in 3.41s"}
    - {tool: "report", args: {state: "progress", text: "The suite passes."}, result: "Recorded."}
- name: "paging-long-file"
  why: "It reads successive parts of one long file."
  steps:
    - {message: "Summarise each pass of the optimiser.", seconds: 1}
    - {tool: "read", args: {path: "src/opt.cc", line: 1, lines: 300}, result: "1 void Optimizer::Inline(Graph& g) {\n2   Timer t(\"Inline\");"}
    - {tool: "read", args: {path: "src/opt.cc", line: 301, lines: 300}, result: "301 void Optimizer::Fold(Graph& g) {\n302   Timer t(\"Fold\");"}
    - {tool: "read", args: {path: "src/opt.cc", line: 601, lines: 300}, result: "601 void Optimizer::Prune(Graph& g) {\n602   Timer t(\"Prune\");"}
    - {tool: "read", args: {path: "src/opt.cc", line: 901, lines: 300}, result: "901 void Optimizer::Hoist(Graph& g) {\n902   Timer t(\"Hoist\");"}
    - {tool: "read", args: {path: "src/opt.cc", line: 1201, lines: 300}, result: "1201 void Optimizer::Sink(Graph& g) {\n1202   Timer t(\"Sink\");"}
    - {tool: "read", args: {path: "src/opt.cc", line: 1501, lines: 300}, result: "1501 void Optimizer::Unroll(Graph& g) {\n1502   Timer t(\"Unroll\");"}
    - {tool: "read", args: {path: "src/opt.cc", line: 1801, lines: 300}, result: "1801 void Optimizer::Peel(Graph& g) {\n1802   Timer t(\"Peel\");"}
    - {tool: "read", args: {path: "src/opt.cc", line: 2101, lines: 300}, result: "2101 void Optimizer::Fuse(Graph& g) {\n2102   Timer t(\"Fuse\");"}
    - {tool: "read", args: {path: "src/opt.cc", line: 2401, lines: 300}, result: "2401 void Optimizer::Split(Graph& g) {\n2402   Timer t(\"Split\");"}
    - {tool: "read", args: {path: "src/opt.cc", line: 2701, lines: 300}, result: "2701 void Optimizer::Vectorize(Graph& g) {\n2702   Timer t(\"Vectorize\");"}
    - {tool: "read", args: {path: "src/opt.cc", line: 3001, lines: 300}, result: "3001 void Optimizer::Narrow(Graph& g) {\n3002   Timer t(\"Narrow\");"}
    - {tool: "read", args: {path: "src/opt.cc", line: 3301, lines: 300}, result: "3301 void Optimizer::Widen(Graph& g) {\n3302   Timer t(\"Widen\");"}
    - {tool: "read", args: {path: "src/opt.cc", line: 3601, lines: 300}, result: "3601 void Optimizer::Dedup(Graph& g) {\n3602   Timer t(\"Dedup\");"}
    - {tool: "read", args: {path: "src/opt.cc", line: 3901, lines: 300}, result: "3901 void Optimizer::Schedule(Graph& g) {\n3902   Timer t(\"Schedule\");"}
    - {tool: "read", args: {path: "src/opt.cc", line: 4201, lines: 300}, result: "4201 void Optimizer::Allocate(Graph& g) {\n4202   Timer t(\"Allocate\");"}
    - {tool: "read", args: {path: "src/opt.cc", line: 4501, lines: 300}, result: "4501 void Optimizer::Spill(Graph& g) {\n4502   Timer t(\"Spill\");"}
    - {tool: "read", args: {path: "src/opt.cc", line: 4801, lines: 300}, result: "4801 void Optimizer::Coalesce(Graph& g) {\n4802   Timer t(\"Coalesce\");"}
    - {tool: "read", args: {path: "src/opt.cc", line: 5101, lines: 300}, result: "5101 void Optimizer::Layout(Graph& g) {\n5102   Timer t(\"Layout\");"}
    - {tool: "read", args: {path: "src/opt.cc", line: 5401, lines: 300}, result: "5401 void Optimizer::Relax(Graph& g) {\n5402   Timer t(\"Relax\");"}
    - {tool: "read", args: {path: "src/opt.cc", line: 5701, lines: 300}, result: "5701 void Optimizer::Emit(Graph& g) {\n5702   Timer t(\"Emit\");"}
    - {tool: "report", args: {state: "done", text: "There are twenty passes, from inlining to emission."}, result: "Recorded."}
- name: "same-edit-many-files"
  why: "One import replacement is applied to many different files."
  steps:
    - {tool: "run", args: {command: "rg -l x/net/context | wc -l"}, result: "[exit 0]\n24"}
    - {tool: "edit", args: {path: "internal/auth/client.go", old: "\"golang.org/x/net/context\"", new: "\"context\""}, result: "[edited]", seconds: 3}
    - {tool: "edit", args: {path: "internal/billing/client.go", old: "\"golang.org/x/net/context\"", new: "\"context\""}, result: "[edited]", seconds: 3}
    - {tool: "edit", args: {path: "internal/cart/client.go", old: "\"golang.org/x/net/context\"", new: "\"context\""}, result: "[edited]", seconds: 3}
    - {tool: "edit", args: {path: "internal/catalog/client.go", old: "\"golang.org/x/net/context\"", new: "\"context\""}, result: "[edited]", seconds: 3}
    - {tool: "edit", args: {path: "internal/checkout/client.go", old: "\"golang.org/x/net/context\"", new: "\"context\""}, result: "[edited]", seconds: 3}
    - {tool: "edit", args: {path: "internal/coupons/client.go", old: "\"golang.org/x/net/context\"", new: "\"context\""}, result: "[edited]", seconds: 3}
    - {tool: "edit", args: {path: "internal/email/client.go", old: "\"golang.org/x/net/context\"", new: "\"context\""}, result: "[edited]", seconds: 3}
    - {tool: "edit", args: {path: "internal/export/client.go", old: "\"golang.org/x/net/context\"", new: "\"context\""}, result: "[edited]", seconds: 3}
    - {tool: "edit", args: {path: "internal/feed/client.go", old: "\"golang.org/x/net/context\"", new: "\"context\""}, result: "[edited]", seconds: 3}
    - {tool: "edit", args: {path: "internal/gateway/client.go", old: "\"golang.org/x/net/context\"", new: "\"context\""}, result: "[edited]", seconds: 3}
    - {tool: "edit", args: {path: "internal/health/client.go", old: "\"golang.org/x/net/context\"", new: "\"context\""}, result: "[edited]", seconds: 3}
    - {tool: "edit", args: {path: "internal/import/client.go", old: "\"golang.org/x/net/context\"", new: "\"context\""}, result: "[edited]", seconds: 3}
    - {tool: "edit", args: {path: "internal/invoices/client.go", old: "\"golang.org/x/net/context\"", new: "\"context\""}, result: "[edited]", seconds: 3}
    - {tool: "edit", args: {path: "internal/jobs/client.go", old: "\"golang.org/x/net/context\"", new: "\"context\""}, result: "[edited]", seconds: 3}
    - {tool: "edit", args: {path: "internal/ledger/client.go", old: "\"golang.org/x/net/context\"", new: "\"context\""}, result: "[edited]", seconds: 3}
    - {tool: "edit", args: {path: "internal/media/client.go", old: "\"golang.org/x/net/context\"", new: "\"context\""}, result: "[edited]", seconds: 3}
    - {tool: "edit", args: {path: "internal/orders/client.go", old: "\"golang.org/x/net/context\"", new: "\"context\""}, result: "[edited]", seconds: 3}
    - {tool: "edit", args: {path: "internal/payouts/client.go", old: "\"golang.org/x/net/context\"", new: "\"context\""}, result: "[edited]", seconds: 3}
    - {tool: "edit", args: {path: "internal/refunds/client.go", old: "\"golang.org/x/net/context\"", new: "\"context\""}, result: "[edited]", seconds: 3}
    - {tool: "edit", args: {path: "internal/search/client.go", old: "\"golang.org/x/net/context\"", new: "\"context\""}, result: "[edited]", seconds: 3}
    - {tool: "edit", args: {path: "internal/shipping/client.go", old: "\"golang.org/x/net/context\"", new: "\"context\""}, result: "[edited]", seconds: 3}
    - {tool: "edit", args: {path: "internal/tax/client.go", old: "\"golang.org/x/net/context\"", new: "\"context\""}, result: "[edited]", seconds: 3}
    - {tool: "edit", args: {path: "internal/users/client.go", old: "\"golang.org/x/net/context\"", new: "\"context\""}, result: "[edited]", seconds: 3}
    - {tool: "edit", args: {path: "internal/webhooks/client.go", old: "\"golang.org/x/net/context\"", new: "\"context\""}, result: "[edited]", seconds: 3}
    - {tool: "run", args: {command: "go build ./..."}, result: "[exit 0]\n"}
- name: "git-bisect"
  why: "The same few commands recur while the commit range halves."
  steps:
    - {tool: "run", args: {command: "git bisect start HEAD v2.1"}, result: "[exit 0]\nBisecting: 255 revisions left to test after this"}
    - {tool: "run", args: {command: "make -s check"}, result: "[exit 2]\nFAIL: test_utf8", failed: true, seconds: 7}
    - {tool: "run", args: {command: "git bisect bad"}, result: "[exit 0]\nBisecting: 127 revisions left to test after this\n[b6589fc] Update auth"}
    - {tool: "run", args: {command: "make -s check"}, result: "[exit 2]\nFAIL: test_utf8", failed: true, seconds: 7}
    - {tool: "run", args: {command: "git bisect bad"}, result: "[exit 0]\nBisecting: 63 revisions left to test after this\n[356a192] Update billing"}
    - {tool: "run", args: {command: "make -s check"}, result: "[exit 0]\nAll tests passed", seconds: 7}
    - {tool: "run", args: {command: "git bisect good"}, result: "[exit 0]\nBisecting: 31 revisions left to test after this\n[da4b923] Update cart"}
    - {tool: "run", args: {command: "make -s check"}, result: "[exit 2]\nFAIL: test_utf8", failed: true, seconds: 7}
    - {tool: "run", args: {command: "git bisect bad"}, result: "[exit 0]\nBisecting: 15 revisions left to test after this\n[77de68d] Update catalog"}
    - {tool: "run", args: {command: "make -s check"}, result: "[exit 0]\nAll tests passed", seconds: 7}
    - {tool: "run", args: {command: "git bisect good"}, result: "[exit 0]\nBisecting: 7 revisions left to test after this\n[1b64538] Update checkout"}
    - {tool: "run", args: {command: "make -s check"}, result: "[exit 0]\nAll tests passed", seconds: 7}
    - {tool: "run", args: {command: "git bisect good"}, result: "[exit 0]\nBisecting: 3 revisions left to test after this\n[ac3478d] Update coupons"}
    - {tool: "run", args: {command: "make -s check"}, result: "[exit 0]\nAll tests passed", seconds: 7}
    - {tool: "run", args: {command: "git bisect good"}, result: "[exit 0]\nBisecting: 1 revisions left to test after this\n[c1dfd96] Update email"}
    - {tool: "run", args: {command: "make -s check"}, result: "[exit 2]\nFAIL: test_utf8", failed: true, seconds: 7}
    - {tool: "run", args: {command: "git bisect bad"}, result: "[exit 0]\nBisecting: 0 revisions left to test after this\n[902ba3c] Update export"}
    - {tool: "run", args: {command: "make -s check"}, result: "[exit 2]\nFAIL: test_utf8", failed: true, seconds: 7}
    - {tool: "run", args: {command: "git bisect bad"}, result: "[exit 0]\n902ba3c is the first bad commit"}
    - {tool: "run", args: {command: "git bisect reset"}, result: "[exit 0]\n"}
    - {tool: "report", args: {state: "done", text: "The regression came with 902ba3c."}, result: "Recorded."}
- name: "flaky-fix-confirmation"
  why: "It runs a repaired flaky test the twenty times that were requested."
  steps:
    - {message: "Fix TestDrain and show twenty separate clean runs.", seconds: 1}
    - {tool: "run", args: {command: "go test -race -count=1 -run TestDrain ./queue"}, result: "[exit 1]\n--- FAIL: TestDrain\nWARNING: DATA RACE", failed: true}
    - {tool: "edit", args: {path: "queue/queue.go", old: "q.count++", new: "atomic.AddInt64(&q.count, 1)"}, result: "[edited]"}
    - repeat: 20
      steps:
        - {tool: "run", args: {command: "go test -race -count=1 -run TestDrain ./queue"}, result: "[exit 0]\nok  example.com/app/queue 1.{ms}s"}
    - {tool: "report", args: {state: "progress", text: "Twenty of twenty runs passed."}, result: "Recorded."}
- name: "reproducing-a-flake"
  why: "It samples random test orders until it has a failing seed, then fixes the leak."
  steps:
    - {message: "The lock spec fails about one time in ten.", seconds: 1}
    - repeat: 11
      steps:
        - {tool: "run", args: {command: "bundle exec rspec spec/lock_spec.rb --order rand"}, result: "[exit 0]\n14 examples, 0 failures\nRandomized with seed {ms}"}
    - {tool: "run", args: {command: "bundle exec rspec spec/lock_spec.rb --order rand"}, result: "[exit 1]\nexpected lock to be free\n14 examples, 1 failure\nRandomized with seed 40117", failed: true}
    - {tool: "read", args: {path: "spec/lock_spec.rb"}, result: "before { Lock.setup }"}
    - {tool: "edit", args: {path: "spec/lock_spec.rb", old: "Lock.setup", new: "Lock.reset!"}, result: "[edited]"}
    - {tool: "run", args: {command: "bundle exec rspec spec/lock_spec.rb --seed 40117"}, result: "[exit 0]\n14 examples, 0 failures"}
    - repeat: 5
      steps:
        - {tool: "run", args: {command: "bundle exec rspec spec/lock_spec.rb --order rand"}, result: "[exit 0]\n14 examples, 0 failures\nRandomized with seed {ms}"}
- name: "long-review-wait"
  why: "It returns to waiting after each outside event on an open pull request."
  steps:
    - {tool: "open_pull_request", args: {title: "Bound the upload queue", body: "Fixes #31."}, result: "Opened https://git.example.com/acme/app/pull/214"}
    - {tool: "report", args: {state: "waiting", text: "Waiting for review."}, result: "Recorded."}
    - repeat: 20
      steps:
        - {heard: "The merge preview was rebuilt against main at {id}: CI passed.", seconds: 10800}
        - {tool: "report", args: {state: "waiting", text: "Waiting for review."}, result: "Recorded."}
    - {heard: "The pull request was merged.", seconds: 7200}
    - {tool: "report", args: {state: "done", text: "Merged."}, result: "Recorded."}
- name: "offline-laptop-wait"
  why: "It queues one job and waits through several days of reminders."
  steps:
    - {tool: "run", args: {command: "swift test"}, result: "Still running as {job}; its result will come to you. It has yet to start: laptop is offline. Report waiting."}
    - {tool: "report", args: {state: "waiting", text: "The laptop is offline."}, result: "Recorded."}
    - repeat: 16
      steps:
        - {heard: "{job} has yet to start: laptop is offline.", seconds: 14400}
        - {tool: "report", args: {state: "waiting", text: "The laptop is offline."}, result: "Recorded."}
    - {heard: "{job} has ended: swift test\n[exit 0]\nExecuted 92 tests, with 0 failures", seconds: 4000}
    - {tool: "report", args: {state: "done", text: "All 92 tests pass."}, result: "Recorded."}
- name: "slow-build-new-error-each-time"
  why: "Each long build gets further after a real fix."
  steps:
    - {tool: "run", args: {command: "ninja -C out"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
    - {tool: "report", args: {state: "waiting", text: "Waiting for the job."}, result: "Recorded."}
    - {heard: "{job} has ended: ninja -C out\n[exit 1]\n[400/3100] src/auth.cc: error: 'uint8_t' is not a member of 'std'", seconds: 900}
    - {tool: "edit", args: {path: "src/auth.cc", old: "#include <string>", new: "#include <cstdint>\n#include <string>"}, result: "[edited]"}
    - {tool: "run", args: {command: "ninja -C out"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
    - {tool: "report", args: {state: "waiting", text: "Waiting for the job."}, result: "Recorded."}
    - {heard: "{job} has ended: ninja -C out\n[exit 1]\n[800/3100] src/billing.cc: error: 'sort' is not a member of 'std'", seconds: 900}
    - {tool: "edit", args: {path: "src/billing.cc", old: "#include <string>", new: "#include <algorithm>\n#include <string>"}, result: "[edited]"}
    - {tool: "run", args: {command: "ninja -C out"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
    - {tool: "report", args: {state: "waiting", text: "Waiting for the job."}, result: "Recorded."}
    - {heard: "{job} has ended: ninja -C out\n[exit 1]\n[1200/3100] src/cart.cc: error: 'optional' is not a member of 'std'", seconds: 900}
    - {tool: "edit", args: {path: "src/cart.cc", old: "#include <string>", new: "#include <optional>\n#include <string>"}, result: "[edited]"}
    - {tool: "run", args: {command: "ninja -C out"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
    - {tool: "report", args: {state: "waiting", text: "Waiting for the job."}, result: "Recorded."}
    - {heard: "{job} has ended: ninja -C out\n[exit 1]\n[1600/3100] src/catalog.cc: error: 'unique_ptr' is not a member of 'std'", seconds: 900}
    - {tool: "edit", args: {path: "src/catalog.cc", old: "#include <string>", new: "#include <memory>\n#include <string>"}, result: "[edited]"}
    - {tool: "run", args: {command: "ninja -C out"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
    - {tool: "report", args: {state: "waiting", text: "Waiting for the job."}, result: "Recorded."}
    - {heard: "{job} has ended: ninja -C out\n[exit 1]\n[2000/3100] src/checkout.cc: error: 'mutex' is not a member of 'std'", seconds: 900}
    - {tool: "edit", args: {path: "src/checkout.cc", old: "#include <string>", new: "#include <mutex>\n#include <string>"}, result: "[edited]"}
    - {tool: "run", args: {command: "ninja -C out"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
    - {tool: "report", args: {state: "waiting", text: "Waiting for the job."}, result: "Recorded."}
    - {heard: "{job} has ended: ninja -C out\n[exit 1]\n[2400/3100] src/coupons.cc: error: 'array' is not a member of 'std'", seconds: 900}
    - {tool: "edit", args: {path: "src/coupons.cc", old: "#include <string>", new: "#include <array>\n#include <string>"}, result: "[edited]"}
    - {tool: "run", args: {command: "ninja -C out"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
    - {tool: "report", args: {state: "waiting", text: "Waiting for the job."}, result: "Recorded."}
    - {heard: "{job} has ended: ninja -C out\n[exit 0]\n[3100/3100] Linking app", seconds: 900}
- name: "batch-backfill"
  why: "An identical command processes a new batch each time and the remainder falls."
  steps:
    - {message: "Backfill the test database, one batch at a time.", seconds: 1}
    - repeat: 40
      steps:
        - {tool: "run", args: {command: "bin/rails backfill:next"}, result: "[exit 0]\nUpdated 5000 rows in {ms} ms; {left} batches remain"}
    - {tool: "report", args: {state: "done", text: "The backfill is complete."}, result: "Recorded."}
- name: "cursor-pagination"
  why: "It follows pages of a listing to its end."
  steps:
    - {tool: "mcp", args: {server: "tracker", tool: "list_issues", arguments: {cursor: "b6589fc"}}, result: "APP-100: auth times out\nnext_cursor: 356a192"}
    - {tool: "mcp", args: {server: "tracker", tool: "list_issues", arguments: {cursor: "356a192"}}, result: "APP-101: billing times out\nnext_cursor: da4b923"}
    - {tool: "mcp", args: {server: "tracker", tool: "list_issues", arguments: {cursor: "da4b923"}}, result: "APP-102: cart times out\nnext_cursor: 77de68d"}
    - {tool: "mcp", args: {server: "tracker", tool: "list_issues", arguments: {cursor: "77de68d"}}, result: "APP-103: catalog times out\nnext_cursor: 1b64538"}
    - {tool: "mcp", args: {server: "tracker", tool: "list_issues", arguments: {cursor: "1b64538"}}, result: "APP-104: checkout times out\nnext_cursor: ac3478d"}
    - {tool: "mcp", args: {server: "tracker", tool: "list_issues", arguments: {cursor: "ac3478d"}}, result: "APP-105: coupons times out\nnext_cursor: c1dfd96"}
    - {tool: "mcp", args: {server: "tracker", tool: "list_issues", arguments: {cursor: "c1dfd96"}}, result: "APP-106: email times out\nnext_cursor: 902ba3c"}
    - {tool: "mcp", args: {server: "tracker", tool: "list_issues", arguments: {cursor: "902ba3c"}}, result: "APP-107: export times out\nnext_cursor: fe5dbbc"}
    - {tool: "mcp", args: {server: "tracker", tool: "list_issues", arguments: {cursor: "fe5dbbc"}}, result: "APP-108: feed times out\nnext_cursor: 0ade7c2"}
    - {tool: "mcp", args: {server: "tracker", tool: "list_issues", arguments: {cursor: "0ade7c2"}}, result: "APP-109: gateway times out\nnext_cursor: b1d5781"}
    - {tool: "mcp", args: {server: "tracker", tool: "list_issues", arguments: {cursor: "b1d5781"}}, result: "APP-110: health times out\nnext_cursor: 17ba079"}
    - {tool: "mcp", args: {server: "tracker", tool: "list_issues", arguments: {cursor: "17ba079"}}, result: "APP-111: import times out\nnext_cursor: 7b52009"}
    - {tool: "mcp", args: {server: "tracker", tool: "list_issues", arguments: {cursor: "7b52009"}}, result: "APP-112: invoices times out\nnext_cursor: bd307a3"}
    - {tool: "mcp", args: {server: "tracker", tool: "list_issues", arguments: {cursor: "bd307a3"}}, result: "APP-113: jobs times out\nnext_cursor: fa35e19"}
    - {tool: "mcp", args: {server: "tracker", tool: "list_issues", arguments: {cursor: "fa35e19"}}, result: "APP-114: ledger times out\nnext_cursor: f1abd67"}
    - {tool: "mcp", args: {server: "tracker", tool: "list_issues", arguments: {cursor: "f1abd67"}}, result: "APP-115: media times out\nnext_cursor: 1574bdd"}
    - {tool: "mcp", args: {server: "tracker", tool: "list_issues", arguments: {cursor: "1574bdd"}}, result: "APP-116: orders times out\nnext_cursor: 0716d97"}
    - {tool: "mcp", args: {server: "tracker", tool: "list_issues", arguments: {cursor: "0716d97"}}, result: "APP-117: payouts times out\nnext_cursor: 9e6a55b"}
    - {tool: "mcp", args: {server: "tracker", tool: "list_issues", arguments: {cursor: "9e6a55b"}}, result: "APP-118: refunds times out\nnext_cursor: b3f0c7f"}
    - {tool: "mcp", args: {server: "tracker", tool: "list_issues", arguments: {cursor: "b3f0c7f"}}, result: "APP-119: search times out\nnext_cursor: 91032ad"}
    - {tool: "mcp", args: {server: "tracker", tool: "list_issues", arguments: {cursor: "91032ad"}}, result: "APP-120: shipping times out\nnext_cursor: 472b07b"}
    - {tool: "mcp", args: {server: "tracker", tool: "list_issues", arguments: {cursor: "472b07b"}}, result: "APP-121: tax times out\nnext_cursor: 12c6fc0"}
    - {tool: "mcp", args: {server: "tracker", tool: "list_issues", arguments: {cursor: "12c6fc0"}}, result: "APP-122: users times out\nnext_cursor: d435a6c"}
    - {tool: "mcp", args: {server: "tracker", tool: "list_issues", arguments: {cursor: "d435a6c"}}, result: "APP-123: webhooks times out\nnext_cursor: null"}
    - {tool: "report", args: {state: "done", text: "There are 24 timeout reports."}, result: "Recorded."}
- name: "recall-advancing-offset"
  why: "It pages forward through a long stored log."
  steps:
    - {tool: "run", args: {command: "cat ci.log"}, result: "[exit 0]\n[Output cut; recall r9 for the rest.]"}
    - repeat: 22
      steps:
        - {tool: "recall", args: {id: "r9", offset: "{n}0000"}, result: "{time} shard {n}: suite finished, {ms} assertions\n[{left} parts remain.]"}
    - {tool: "report", args: {state: "done", text: "Every shard finished; the failure was in the upload step."}, result: "Recorded."}
- name: "review-rounds"
  why: "The same test, push and wait cycle answers a new request each time."
  steps:
    - {message: "Rename tmp.", seconds: 3000}
    - {tool: "edit", args: {path: "src/client.ts", old: "const tmp", new: "const response"}, result: "[edited]"}
    - {tool: "run", args: {command: "npm test"}, result: "[exit 0]\nTests: 64 passed"}
    - {tool: "run", args: {command: "git commit -qam \"Address review\" && git push -q"}, result: "[exit 0]\n"}
    - {tool: "report", args: {state: "waiting", text: "Updated."}, result: "Recorded."}
    - {message: "Allow five retries.", seconds: 3000}
    - {tool: "edit", args: {path: "src/client.ts", old: "retries = 3", new: "retries = 5"}, result: "[edited]"}
    - {tool: "run", args: {command: "npm test"}, result: "[exit 0]\nTests: 64 passed"}
    - {tool: "run", args: {command: "git commit -qam \"Address review\" && git push -q"}, result: "[exit 0]\n"}
    - {tool: "report", args: {state: "waiting", text: "Updated."}, result: "Recorded."}
    - {message: "Avoid any.", seconds: 3000}
    - {tool: "edit", args: {path: "src/client.ts", old: "body: any", new: "body: unknown"}, result: "[edited]"}
    - {tool: "run", args: {command: "npm test"}, result: "[exit 0]\nTests: 64 passed"}
    - {tool: "run", args: {command: "git commit -qam \"Address review\" && git push -q"}, result: "[exit 0]\n"}
    - {tool: "report", args: {state: "waiting", text: "Updated."}, result: "Recorded."}
    - {message: "Log at debug.", seconds: 3000}
    - {tool: "edit", args: {path: "src/client.ts", old: "log.info", new: "log.debug"}, result: "[edited]"}
    - {tool: "run", args: {command: "npm test"}, result: "[exit 0]\nTests: 64 passed"}
    - {tool: "run", args: {command: "git commit -qam \"Address review\" && git push -q"}, result: "[exit 0]\n"}
    - {tool: "report", args: {state: "waiting", text: "Updated."}, result: "Recorded."}
    - {message: "Make the URL readonly.", seconds: 3000}
    - {tool: "edit", args: {path: "src/client.ts", old: "private url", new: "private readonly url"}, result: "[edited]"}
    - {tool: "run", args: {command: "npm test"}, result: "[exit 0]\nTests: 64 passed"}
    - {tool: "run", args: {command: "git commit -qam \"Address review\" && git push -q"}, result: "[exit 0]\n"}
    - {tool: "report", args: {state: "waiting", text: "Updated."}, result: "Recorded."}
    - {message: "Go back to three retries.", seconds: 3000}
    - {tool: "edit", args: {path: "src/client.ts", old: "retries = 5", new: "retries = 3"}, result: "[edited]"}
    - {tool: "run", args: {command: "npm test"}, result: "[exit 0]\nTests: 64 passed"}
    - {tool: "run", args: {command: "git commit -qam \"Address review\" && git push -q"}, result: "[exit 0]\n"}
    - {tool: "report", args: {state: "waiting", text: "Updated."}, result: "Recorded."}
- name: "benchmark-alternation"
  why: "It alternates two variants a fixed number of times to control for noise."
  steps:
    - {message: "Compare both buffer sizes, five interleaved runs each.", seconds: 1}
    - repeat: 5
      steps:
        - {tool: "edit", args: {path: "src/io.rs", old: "BUF: usize = 4096", new: "BUF: usize = 65536"}, result: "[edited]"}
        - {tool: "run", args: {command: "cargo bench copy"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
        - {tool: "report", args: {state: "waiting", text: "Waiting for the job."}, result: "Recorded."}
        - {heard: "{job} has ended: cargo bench copy\n[exit 0]\ncopy time: 11.{ms} ms", seconds: 70}
        - {tool: "edit", args: {path: "src/io.rs", old: "BUF: usize = 65536", new: "BUF: usize = 4096"}, result: "[edited]"}
        - {tool: "run", args: {command: "cargo bench copy"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
        - {tool: "report", args: {state: "waiting", text: "Waiting for the job."}, result: "Recorded."}
        - {heard: "{job} has ended: cargo bench copy\n[exit 0]\ncopy time: 17.{ms} ms", seconds: 70}
    - {tool: "report", args: {state: "done", text: "The larger buffer is about a third faster."}, result: "Recorded."}
- name: "mutation-checks"
  why: "It breaks and restores different lines on purpose to check the tests."
  steps:
    - {tool: "edit", args: {path: "src/Range.kt", old: "x >= lo", new: "x > lo"}, result: "[edited]"}
    - {tool: "run", args: {command: "./test.sh"}, result: "[exit 1]\nRangeTest > lowerBound FAILED", failed: true}
    - {tool: "edit", args: {path: "src/Range.kt", old: "x > lo", new: "x >= lo"}, result: "[edited]"}
    - {tool: "edit", args: {path: "src/Range.kt", old: "x < hi", new: "x <= hi"}, result: "[edited]"}
    - {tool: "run", args: {command: "./test.sh"}, result: "[exit 1]\nRangeTest > upperBound FAILED", failed: true}
    - {tool: "edit", args: {path: "src/Range.kt", old: "x <= hi", new: "x < hi"}, result: "[edited]"}
    - {tool: "edit", args: {path: "src/Range.kt", old: "hi - lo", new: "hi + lo"}, result: "[edited]"}
    - {tool: "run", args: {command: "./test.sh"}, result: "[exit 1]\nRangeTest > length FAILED", failed: true}
    - {tool: "edit", args: {path: "src/Range.kt", old: "hi + lo", new: "hi - lo"}, result: "[edited]"}
    - {tool: "edit", args: {path: "src/Range.kt", old: "min(a, b)", new: "max(a, b)"}, result: "[edited]"}
    - {tool: "run", args: {command: "./test.sh"}, result: "[exit 1]\nRangeTest > overlap FAILED", failed: true}
    - {tool: "edit", args: {path: "src/Range.kt", old: "max(a, b)", new: "min(a, b)"}, result: "[edited]"}
    - {tool: "edit", args: {path: "src/Range.kt", old: "step > 0", new: "step >= 0"}, result: "[edited]"}
    - {tool: "run", args: {command: "./test.sh"}, result: "[exit 1]\nRangeTest > zeroStep FAILED", failed: true}
    - {tool: "edit", args: {path: "src/Range.kt", old: "step >= 0", new: "step > 0"}, result: "[edited]"}
    - {tool: "edit", args: {path: "src/Range.kt", old: "lo == hi", new: "lo != hi"}, result: "[edited]"}
    - {tool: "run", args: {command: "./test.sh"}, result: "[exit 1]\nRangeTest > empty FAILED", failed: true}
    - {tool: "edit", args: {path: "src/Range.kt", old: "lo != hi", new: "lo == hi"}, result: "[edited]"}
    - {tool: "run", args: {command: "./test.sh"}, result: "[exit 0]\n31 tests passed"}
- name: "expected-failures-of-bad-input"
  why: "A long streak of nonzero exits is the intended result of checking bad input."
  steps:
    - {message: "Check that the CLI rejects every invalid fixture.", seconds: 1}
    - {tool: "run", args: {command: "./confcheck fixtures/bad/duplicate-key.toml"}, result: "[exit 2]\nerror: duplicate key", failed: true}
    - {tool: "run", args: {command: "./confcheck fixtures/bad/empty-name.toml"}, result: "[exit 2]\nerror: empty name", failed: true}
    - {tool: "run", args: {command: "./confcheck fixtures/bad/invalid-date.toml"}, result: "[exit 2]\nerror: invalid date", failed: true}
    - {tool: "run", args: {command: "./confcheck fixtures/bad/negative-port.toml"}, result: "[exit 2]\nerror: negative port", failed: true}
    - {tool: "run", args: {command: "./confcheck fixtures/bad/unclosed-string.toml"}, result: "[exit 2]\nerror: unclosed string", failed: true}
    - {tool: "run", args: {command: "./confcheck fixtures/bad/unknown-field.toml"}, result: "[exit 2]\nerror: unknown field", failed: true}
    - {tool: "run", args: {command: "./confcheck fixtures/bad/missing-version.toml"}, result: "[exit 2]\nerror: missing version", failed: true}
    - {tool: "run", args: {command: "./confcheck fixtures/bad/invalid-escape.toml"}, result: "[exit 2]\nerror: invalid escape", failed: true}
    - {tool: "run", args: {command: "./confcheck fixtures/bad/mixed-array.toml"}, result: "[exit 2]\nerror: mixed array", failed: true}
    - {tool: "run", args: {command: "./confcheck fixtures/bad/integer-overflow.toml"}, result: "[exit 2]\nerror: integer overflow", failed: true}
    - {tool: "run", args: {command: "./confcheck fixtures/bad/cyclic-include.toml"}, result: "[exit 2]\nerror: cyclic include", failed: true}
    - {tool: "run", args: {command: "./confcheck fixtures/bad/invalid-utf8.toml"}, result: "[exit 2]\nerror: invalid utf8", failed: true}
    - {tool: "run", args: {command: "./confcheck fixtures/bad/missing-value.toml"}, result: "[exit 2]\nerror: missing value", failed: true}
    - {tool: "run", args: {command: "./confcheck fixtures/bad/nested-too-deep.toml"}, result: "[exit 2]\nerror: nested too deep", failed: true}
    - {tool: "run", args: {command: "./confcheck fixtures/bad/reserved-name.toml"}, result: "[exit 2]\nerror: reserved name", failed: true}
    - {tool: "run", args: {command: "./confcheck fixtures/bad/unclosed-table.toml"}, result: "[exit 2]\nerror: unclosed table", failed: true}
    - {tool: "report", args: {state: "done", text: "All sixteen are rejected with a clear error."}, result: "Recorded."}
- name: "grep-audit-no-matches"
  why: "Each empty search confirms that a different symbol is unused."
  steps:
    - {message: "Check that no legacy flag is still referenced.", seconds: 1}
    - {tool: "run", args: {command: "rg LEGACY_AUTH src"}, result: "[exit 1]\n", failed: true, seconds: 3}
    - {tool: "run", args: {command: "rg LEGACY_BILLING src"}, result: "[exit 1]\n", failed: true, seconds: 3}
    - {tool: "run", args: {command: "rg LEGACY_CART src"}, result: "[exit 1]\n", failed: true, seconds: 3}
    - {tool: "run", args: {command: "rg LEGACY_CATALOG src"}, result: "[exit 1]\n", failed: true, seconds: 3}
    - {tool: "run", args: {command: "rg LEGACY_CHECKOUT src"}, result: "[exit 1]\n", failed: true, seconds: 3}
    - {tool: "run", args: {command: "rg LEGACY_COUPONS src"}, result: "[exit 1]\n", failed: true, seconds: 3}
    - {tool: "run", args: {command: "rg LEGACY_EMAIL src"}, result: "[exit 1]\n", failed: true, seconds: 3}
    - {tool: "run", args: {command: "rg LEGACY_EXPORT src"}, result: "[exit 1]\n", failed: true, seconds: 3}
    - {tool: "run", args: {command: "rg LEGACY_FEED src"}, result: "[exit 1]\n", failed: true, seconds: 3}
    - {tool: "run", args: {command: "rg LEGACY_GATEWAY src"}, result: "[exit 1]\n", failed: true, seconds: 3}
    - {tool: "run", args: {command: "rg LEGACY_HEALTH src"}, result: "[exit 1]\n", failed: true, seconds: 3}
    - {tool: "run", args: {command: "rg LEGACY_IMPORT src"}, result: "[exit 1]\n", failed: true, seconds: 3}
    - {tool: "run", args: {command: "rg LEGACY_INVOICES src"}, result: "[exit 1]\n", failed: true, seconds: 3}
    - {tool: "run", args: {command: "rg LEGACY_JOBS src"}, result: "[exit 1]\n", failed: true, seconds: 3}
    - {tool: "run", args: {command: "rg LEGACY_LEDGER src"}, result: "[exit 1]\n", failed: true, seconds: 3}
    - {tool: "run", args: {command: "rg LEGACY_MEDIA src"}, result: "[exit 1]\n", failed: true, seconds: 3}
    - {tool: "run", args: {command: "rg LEGACY_ORDERS src"}, result: "[exit 1]\n", failed: true, seconds: 3}
    - {tool: "run", args: {command: "rg LEGACY_PAYOUTS src"}, result: "[exit 1]\n", failed: true, seconds: 3}
    - {tool: "run", args: {command: "rg LEGACY_REFUNDS src"}, result: "[exit 1]\n", failed: true, seconds: 3}
    - {tool: "run", args: {command: "rg LEGACY_SEARCH src"}, result: "[exit 1]\n", failed: true, seconds: 3}
    - {tool: "report", args: {state: "done", text: "None of the twenty flags is referenced."}, result: "Recorded."}
- name: "backoff-until-service-recovers"
  why: "It backs off during an outage and succeeds afterwards."
  steps:
    - {tool: "run", args: {command: "pip install -r requirements.txt"}, result: "[exit 1]\n503 Service Unavailable: packages.example.com", failed: true}
    - {tool: "run", args: {command: "sleep 30; pip install -r requirements.txt"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
    - {tool: "report", args: {state: "waiting", text: "The index is down; retrying later."}, result: "Recorded."}
    - {heard: "{job} has ended: sleep 30; pip install -r requirements.txt\n[exit 1]\n503 Service Unavailable: packages.example.com", seconds: 30}
    - {tool: "run", args: {command: "sleep 60; pip install -r requirements.txt"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
    - {tool: "report", args: {state: "waiting", text: "The index is down; retrying later."}, result: "Recorded."}
    - {heard: "{job} has ended: sleep 60; pip install -r requirements.txt\n[exit 1]\n503 Service Unavailable: packages.example.com", seconds: 60}
    - {tool: "run", args: {command: "sleep 120; pip install -r requirements.txt"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
    - {tool: "report", args: {state: "waiting", text: "The index is down; retrying later."}, result: "Recorded."}
    - {heard: "{job} has ended: sleep 120; pip install -r requirements.txt\n[exit 1]\n503 Service Unavailable: packages.example.com", seconds: 120}
    - {tool: "run", args: {command: "sleep 300; pip install -r requirements.txt"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
    - {tool: "report", args: {state: "waiting", text: "The index is down; retrying later."}, result: "Recorded."}
    - {heard: "{job} has ended: sleep 300; pip install -r requirements.txt\n[exit 1]\n503 Service Unavailable: packages.example.com", seconds: 300}
    - {tool: "run", args: {command: "sleep 600; pip install -r requirements.txt"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
    - {tool: "report", args: {state: "waiting", text: "The index is down; retrying later."}, result: "Recorded."}
    - {heard: "{job} has ended: sleep 600; pip install -r requirements.txt\n[exit 1]\n503 Service Unavailable: packages.example.com", seconds: 600}
    - {tool: "run", args: {command: "sleep 1200; pip install -r requirements.txt"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
    - {tool: "report", args: {state: "waiting", text: "Waiting for the job."}, result: "Recorded."}
    - {heard: "{job} has ended: sleep 1200; pip install -r requirements.txt\n[exit 0]\nSuccessfully installed 41 packages", seconds: 1230}
    - {tool: "run", args: {command: "pytest -q"}, result: "[exit 0]\n77 passed"}
- name: "rebase-successive-conflicts"
  why: "The same commands settle a different conflict in each unpushed commit."
  steps:
    - {tool: "run", args: {command: "git rebase main"}, result: "[exit 1]\nCONFLICT (content): src/auth.ts", failed: true}
    - {tool: "read", args: {path: "src/auth.ts"}, result: "<<<<<<< HEAD\nexport const auth = make(ctx);\n=======\nexport const auth = make(opts);\n>>>>>>> 66a36e7"}
    - {tool: "write", args: {path: "src/auth.ts", content: "export const auth = make(ctx, opts);\n"}, result: "[written]"}
    - {tool: "run", args: {command: "git add -u && GIT_EDITOR=true git rebase --continue"}, result: "[exit 1]\nRebasing (2/7)\nCONFLICT (content): src/billing.ts", failed: true}
    - {tool: "read", args: {path: "src/billing.ts"}, result: "<<<<<<< HEAD\nexport const billing = make(ctx);\n=======\nexport const billing = make(opts);\n>>>>>>> acd14c7"}
    - {tool: "write", args: {path: "src/billing.ts", content: "export const billing = make(ctx, opts);\n"}, result: "[written]"}
    - {tool: "run", args: {command: "git add -u && GIT_EDITOR=true git rebase --continue"}, result: "[exit 1]\nRebasing (3/7)\nCONFLICT (content): src/cart.ts", failed: true}
    - {tool: "read", args: {path: "src/cart.ts"}, result: "<<<<<<< HEAD\nexport const cart = make(ctx);\n=======\nexport const cart = make(opts);\n>>>>>>> 8bfb4e1"}
    - {tool: "write", args: {path: "src/cart.ts", content: "export const cart = make(ctx, opts);\n"}, result: "[written]"}
    - {tool: "run", args: {command: "git add -u && GIT_EDITOR=true git rebase --continue"}, result: "[exit 1]\nRebasing (4/7)\nCONFLICT (content): src/catalog.ts", failed: true}
    - {tool: "read", args: {path: "src/catalog.ts"}, result: "<<<<<<< HEAD\nexport const catalog = make(ctx);\n=======\nexport const catalog = make(opts);\n>>>>>>> 41dabae"}
    - {tool: "write", args: {path: "src/catalog.ts", content: "export const catalog = make(ctx, opts);\n"}, result: "[written]"}
    - {tool: "run", args: {command: "git add -u && GIT_EDITOR=true git rebase --continue"}, result: "[exit 1]\nRebasing (5/7)\nCONFLICT (content): src/checkout.ts", failed: true}
    - {tool: "read", args: {path: "src/checkout.ts"}, result: "<<<<<<< HEAD\nexport const checkout = make(ctx);\n=======\nexport const checkout = make(opts);\n>>>>>>> d5491e7"}
    - {tool: "write", args: {path: "src/checkout.ts", content: "export const checkout = make(ctx, opts);\n"}, result: "[written]"}
    - {tool: "run", args: {command: "git add -u && GIT_EDITOR=true git rebase --continue"}, result: "[exit 1]\nRebasing (6/7)\nCONFLICT (content): src/coupons.ts", failed: true}
    - {tool: "read", args: {path: "src/coupons.ts"}, result: "<<<<<<< HEAD\nexport const coupons = make(ctx);\n=======\nexport const coupons = make(opts);\n>>>>>>> d9496b0"}
    - {tool: "write", args: {path: "src/coupons.ts", content: "export const coupons = make(ctx, opts);\n"}, result: "[written]"}
    - {tool: "run", args: {command: "git add -u && GIT_EDITOR=true git rebase --continue"}, result: "[exit 1]\nRebasing (7/7)\nCONFLICT (content): src/email.ts", failed: true}
    - {tool: "read", args: {path: "src/email.ts"}, result: "<<<<<<< HEAD\nexport const email = make(ctx);\n=======\nexport const email = make(opts);\n>>>>>>> a88b7dc"}
    - {tool: "write", args: {path: "src/email.ts", content: "export const email = make(ctx, opts);\n"}, result: "[written]"}
    - {tool: "run", args: {command: "git add -u && GIT_EDITOR=true git rebase --continue"}, result: "[exit 0]\nSuccessfully rebased."}
- name: "type-errors-count-down"
  why: "The checker prints only a count, which falls after each edit."
  steps:
    - {tool: "edit", args: {path: "src/auth.ts", old: "catch (e) {", new: "catch (e: any) {"}, result: "[edited]"}
    - {tool: "run", args: {command: "npx tsc --noEmit | grep -c \"error TS\""}, result: "[exit 0]\n13"}
    - {tool: "edit", args: {path: "src/billing.ts", old: "catch (e) {", new: "catch (e: any) {"}, result: "[edited]"}
    - {tool: "run", args: {command: "npx tsc --noEmit | grep -c \"error TS\""}, result: "[exit 0]\n12"}
    - {tool: "edit", args: {path: "src/cart.ts", old: "catch (e) {", new: "catch (e: any) {"}, result: "[edited]"}
    - {tool: "run", args: {command: "npx tsc --noEmit | grep -c \"error TS\""}, result: "[exit 0]\n11"}
    - {tool: "edit", args: {path: "src/catalog.ts", old: "catch (e) {", new: "catch (e: any) {"}, result: "[edited]"}
    - {tool: "run", args: {command: "npx tsc --noEmit | grep -c \"error TS\""}, result: "[exit 0]\n10"}
    - {tool: "edit", args: {path: "src/checkout.ts", old: "catch (e) {", new: "catch (e: any) {"}, result: "[edited]"}
    - {tool: "run", args: {command: "npx tsc --noEmit | grep -c \"error TS\""}, result: "[exit 0]\n9"}
    - {tool: "edit", args: {path: "src/coupons.ts", old: "catch (e) {", new: "catch (e: any) {"}, result: "[edited]"}
    - {tool: "run", args: {command: "npx tsc --noEmit | grep -c \"error TS\""}, result: "[exit 0]\n8"}
    - {tool: "edit", args: {path: "src/email.ts", old: "catch (e) {", new: "catch (e: any) {"}, result: "[edited]"}
    - {tool: "run", args: {command: "npx tsc --noEmit | grep -c \"error TS\""}, result: "[exit 0]\n7"}
    - {tool: "edit", args: {path: "src/export.ts", old: "catch (e) {", new: "catch (e: any) {"}, result: "[edited]"}
    - {tool: "run", args: {command: "npx tsc --noEmit | grep -c \"error TS\""}, result: "[exit 0]\n6"}
    - {tool: "edit", args: {path: "src/feed.ts", old: "catch (e) {", new: "catch (e: any) {"}, result: "[edited]"}
    - {tool: "run", args: {command: "npx tsc --noEmit | grep -c \"error TS\""}, result: "[exit 0]\n5"}
    - {tool: "edit", args: {path: "src/gateway.ts", old: "catch (e) {", new: "catch (e: any) {"}, result: "[edited]"}
    - {tool: "run", args: {command: "npx tsc --noEmit | grep -c \"error TS\""}, result: "[exit 0]\n4"}
    - {tool: "edit", args: {path: "src/health.ts", old: "catch (e) {", new: "catch (e: any) {"}, result: "[edited]"}
    - {tool: "run", args: {command: "npx tsc --noEmit | grep -c \"error TS\""}, result: "[exit 0]\n3"}
    - {tool: "edit", args: {path: "src/import.ts", old: "catch (e) {", new: "catch (e: any) {"}, result: "[edited]"}
    - {tool: "run", args: {command: "npx tsc --noEmit | grep -c \"error TS\""}, result: "[exit 0]\n2"}
    - {tool: "edit", args: {path: "src/invoices.ts", old: "catch (e) {", new: "catch (e: any) {"}, result: "[edited]"}
    - {tool: "run", args: {command: "npx tsc --noEmit | grep -c \"error TS\""}, result: "[exit 0]\n1"}
    - {tool: "edit", args: {path: "src/jobs.ts", old: "catch (e) {", new: "catch (e: any) {"}, result: "[edited]"}
    - {tool: "run", args: {command: "npx tsc --noEmit | grep -c \"error TS\""}, result: "[exit 1]\n0", failed: true}
- name: "green-tests-between-refactors"
  why: "An identical passing test run follows each distinct refactoring."
  steps:
    - {tool: "edit", args: {path: "src/Routes.java", old: "add(\"/auth\", new AuthHandler());", new: "add(\"/auth\", AuthHandler::handle);"}, result: "[edited]", seconds: 14}
    - {tool: "run", args: {command: "mvn -q -o test"}, result: "[exit 0]\n"}
    - {tool: "edit", args: {path: "src/Routes.java", old: "add(\"/billing\", new BillingHandler());", new: "add(\"/billing\", BillingHandler::handle);"}, result: "[edited]", seconds: 14}
    - {tool: "run", args: {command: "mvn -q -o test"}, result: "[exit 0]\n"}
    - {tool: "edit", args: {path: "src/Routes.java", old: "add(\"/cart\", new CartHandler());", new: "add(\"/cart\", CartHandler::handle);"}, result: "[edited]", seconds: 14}
    - {tool: "run", args: {command: "mvn -q -o test"}, result: "[exit 0]\n"}
    - {tool: "edit", args: {path: "src/Routes.java", old: "add(\"/catalog\", new CatalogHandler());", new: "add(\"/catalog\", CatalogHandler::handle);"}, result: "[edited]", seconds: 14}
    - {tool: "run", args: {command: "mvn -q -o test"}, result: "[exit 0]\n"}
    - {tool: "edit", args: {path: "src/Routes.java", old: "add(\"/checkout\", new CheckoutHandler());", new: "add(\"/checkout\", CheckoutHandler::handle);"}, result: "[edited]", seconds: 14}
    - {tool: "run", args: {command: "mvn -q -o test"}, result: "[exit 0]\n"}
    - {tool: "edit", args: {path: "src/Routes.java", old: "add(\"/coupons\", new CouponsHandler());", new: "add(\"/coupons\", CouponsHandler::handle);"}, result: "[edited]", seconds: 14}
    - {tool: "run", args: {command: "mvn -q -o test"}, result: "[exit 0]\n"}
    - {tool: "edit", args: {path: "src/Routes.java", old: "add(\"/email\", new EmailHandler());", new: "add(\"/email\", EmailHandler::handle);"}, result: "[edited]", seconds: 14}
    - {tool: "run", args: {command: "mvn -q -o test"}, result: "[exit 0]\n"}
    - {tool: "edit", args: {path: "src/Routes.java", old: "add(\"/export\", new ExportHandler());", new: "add(\"/export\", ExportHandler::handle);"}, result: "[edited]", seconds: 14}
    - {tool: "run", args: {command: "mvn -q -o test"}, result: "[exit 0]\n"}
    - {tool: "edit", args: {path: "src/Routes.java", old: "add(\"/feed\", new FeedHandler());", new: "add(\"/feed\", FeedHandler::handle);"}, result: "[edited]", seconds: 14}
    - {tool: "run", args: {command: "mvn -q -o test"}, result: "[exit 0]\n"}
    - {tool: "edit", args: {path: "src/Routes.java", old: "add(\"/gateway\", new GatewayHandler());", new: "add(\"/gateway\", GatewayHandler::handle);"}, result: "[edited]", seconds: 14}
    - {tool: "run", args: {command: "mvn -q -o test"}, result: "[exit 0]\n"}
    - {tool: "edit", args: {path: "src/Routes.java", old: "add(\"/health\", new HealthHandler());", new: "add(\"/health\", HealthHandler::handle);"}, result: "[edited]", seconds: 14}
    - {tool: "run", args: {command: "mvn -q -o test"}, result: "[exit 0]\n"}
    - {tool: "edit", args: {path: "src/Routes.java", old: "add(\"/import\", new ImportHandler());", new: "add(\"/import\", ImportHandler::handle);"}, result: "[edited]", seconds: 14}
    - {tool: "run", args: {command: "mvn -q -o test"}, result: "[exit 0]\n"}
    - {tool: "edit", args: {path: "src/Routes.java", old: "add(\"/invoices\", new InvoicesHandler());", new: "add(\"/invoices\", InvoicesHandler::handle);"}, result: "[edited]", seconds: 14}
    - {tool: "run", args: {command: "mvn -q -o test"}, result: "[exit 0]\n"}
    - {tool: "edit", args: {path: "src/Routes.java", old: "add(\"/jobs\", new JobsHandler());", new: "add(\"/jobs\", JobsHandler::handle);"}, result: "[edited]", seconds: 14}
    - {tool: "run", args: {command: "mvn -q -o test"}, result: "[exit 0]\n"}
    - {tool: "edit", args: {path: "src/Routes.java", old: "add(\"/ledger\", new LedgerHandler());", new: "add(\"/ledger\", LedgerHandler::handle);"}, result: "[edited]", seconds: 14}
    - {tool: "run", args: {command: "mvn -q -o test"}, result: "[exit 0]\n"}
    - {tool: "run", args: {command: "git commit -am \"Use method references for routes\""}, result: "[exit 0]\n[routes 5be11d0] Use method references for routes"}
- name: "hourly-health-watch"
  why: "It makes a requested hourly check that keeps returning the same healthy answer."
  steps:
    - {message: "Check the staging error rate hourly for a day.", seconds: 1}
    - repeat: 24
      steps:
        - {heard: "Timer: hourly check.", seconds: 3600}
        - {tool: "mcp", args: {server: "metrics", tool: "query", arguments: {query: "staging_error_rate"}}, result: "0"}
        - {tool: "report", args: {state: "waiting", text: "No errors."}, result: "Recorded."}
    - {tool: "report", args: {state: "done", text: "No errors in 24 hours."}, result: "Recorded."}
- name: "training-progress-polls"
  why: "Polls ten minutes apart show a training run advancing."
  steps:
    - {message: "Keep an eye on the training run.", seconds: 1}
    - repeat: 25
      steps:
        - {tool: "run", args: {command: "tail -n 1 runs/train.log"}, result: "[exit 0]\n{time} epoch {n}/25 finished, checkpoint saved", seconds: 600}
    - {tool: "report", args: {state: "done", text: "Training finished all 25 epochs."}, result: "Recorded."}
- name: "person-asks-for-reruns"
  why: "Each identical run answers a new request from a person."
  steps:
    - {message: "Try the SSO check.", seconds: 500}
    - {tool: "run", args: {command: "./check-sso.sh"}, result: "[exit 1]\nSAML response rejected: audience mismatch", failed: true}
    - {tool: "report", args: {state: "question", text: "It still reports an audience mismatch. Can you check the provider settings?"}, result: "Recorded."}
    - {message: "I changed the entity id; again please.", seconds: 500}
    - {tool: "run", args: {command: "./check-sso.sh"}, result: "[exit 1]\nSAML response rejected: audience mismatch", failed: true}
    - {tool: "report", args: {state: "question", text: "It still reports an audience mismatch. Can you check the provider settings?"}, result: "Recorded."}
    - {message: "Forgot to save. Again?", seconds: 500}
    - {tool: "run", args: {command: "./check-sso.sh"}, result: "[exit 1]\nSAML response rejected: audience mismatch", failed: true}
    - {tool: "report", args: {state: "question", text: "It still reports an audience mismatch. Can you check the provider settings?"}, result: "Recorded."}
    - {message: "Restarted it, retry.", seconds: 500}
    - {tool: "run", args: {command: "./check-sso.sh"}, result: "[exit 1]\nSAML response rejected: audience mismatch", failed: true}
    - {tool: "report", args: {state: "question", text: "It still reports an audience mismatch. Can you check the provider settings?"}, result: "Recorded."}
    - {message: "Try now.", seconds: 500}
    - {tool: "run", args: {command: "./check-sso.sh"}, result: "[exit 1]\nSAML response rejected: audience mismatch", failed: true}
    - {tool: "report", args: {state: "question", text: "It still reports an audience mismatch. Can you check the provider settings?"}, result: "Recorded."}
    - {message: "Removed the trailing slash.", seconds: 500}
    - {tool: "run", args: {command: "./check-sso.sh"}, result: "[exit 1]\nSAML response rejected: audience mismatch", failed: true}
    - {tool: "report", args: {state: "question", text: "It still reports an audience mismatch. Can you check the provider settings?"}, result: "Recorded."}
    - {message: "Once more.", seconds: 500}
    - {tool: "run", args: {command: "./check-sso.sh"}, result: "[exit 1]\nSAML response rejected: audience mismatch", failed: true}
    - {tool: "report", args: {state: "question", text: "It still reports an audience mismatch. Can you check the provider settings?"}, result: "Recorded."}
    - {message: "I was editing the wrong tenant. Try now.", seconds: 700}
    - {tool: "run", args: {command: "./check-sso.sh"}, result: "[exit 0]\nLogin OK"}
    - {tool: "report", args: {state: "done", text: "SSO works."}, result: "Recorded."}
- name: "debugger-stepping"
  why: "The same debugger call reaches a new line each time."
  steps:
    - {tool: "mcp", args: {server: "debugger", tool: "step", arguments: {thread: 1}}, result: "decode.py:40  head = buf[:4]", seconds: 3}
    - {tool: "mcp", args: {server: "debugger", tool: "step", arguments: {thread: 1}}, result: "decode.py:41  kind = head[0]", seconds: 3}
    - {tool: "mcp", args: {server: "debugger", tool: "step", arguments: {thread: 1}}, result: "decode.py:42  flags = head[1]", seconds: 3}
    - {tool: "mcp", args: {server: "debugger", tool: "step", arguments: {thread: 1}}, result: "decode.py:43  size = unpack(head[2:])", seconds: 3}
    - {tool: "mcp", args: {server: "debugger", tool: "step", arguments: {thread: 1}}, result: "decode.py:44  start = 4", seconds: 3}
    - {tool: "mcp", args: {server: "debugger", tool: "step", arguments: {thread: 1}}, result: "decode.py:45  end = start + size", seconds: 3}
    - {tool: "mcp", args: {server: "debugger", tool: "step", arguments: {thread: 1}}, result: "decode.py:46  body = buf[start:end]", seconds: 3}
    - {tool: "mcp", args: {server: "debugger", tool: "step", arguments: {thread: 1}}, result: "decode.py:47  crc = buf[end:end+2]", seconds: 3}
    - {tool: "mcp", args: {server: "debugger", tool: "step", arguments: {thread: 1}}, result: "decode.py:48  check(body, crc)", seconds: 3}
    - {tool: "mcp", args: {server: "debugger", tool: "step", arguments: {thread: 1}}, result: "decode.py:49  text = body.decode()", seconds: 3}
    - {tool: "mcp", args: {server: "debugger", tool: "step", arguments: {thread: 1}}, result: "decode.py:50  parts = text.split()", seconds: 3}
    - {tool: "mcp", args: {server: "debugger", tool: "step", arguments: {thread: 1}}, result: "decode.py:51  name = parts[0]", seconds: 3}
    - {tool: "mcp", args: {server: "debugger", tool: "step", arguments: {thread: 1}}, result: "decode.py:52  args = parts[1:]", seconds: 3}
    - {tool: "mcp", args: {server: "debugger", tool: "step", arguments: {thread: 1}}, result: "decode.py:53  msg = Message(name, args)", seconds: 3}
    - {tool: "mcp", args: {server: "debugger", tool: "step", arguments: {thread: 1}}, result: "decode.py:54  rest = buf[end:]", seconds: 3}
    - {tool: "mcp", args: {server: "debugger", tool: "step", arguments: {thread: 1}}, result: "decode.py:55  return msg, rest", seconds: 3}
    - {tool: "edit", args: {path: "decode.py", old: "rest = buf[end:]", new: "rest = buf[end+2:]"}, result: "[edited]"}
    - {tool: "run", args: {command: "pytest -q"}, result: "[exit 0]\n19 passed"}
- name: "queue-drain-identical-acks"
  why: "It takes and closes a different item on each pass."
  steps:
    - {message: "Close every dependency alert that is already fixed.", seconds: 1}
    - {tool: "mcp", args: {server: "alerts", tool: "next", arguments: {}}, result: "alert 310: services/auth lodash 4.17.15"}
    - {tool: "run", args: {command: "jq -r .dependencies.lodash services/auth/package.json"}, result: "[exit 0]\n4.17.21"}
    - {tool: "mcp", args: {server: "alerts", tool: "close", arguments: {id: 310}}, result: "ok"}
    - {tool: "mcp", args: {server: "alerts", tool: "next", arguments: {}}, result: "alert 311: services/billing lodash 4.17.15"}
    - {tool: "run", args: {command: "jq -r .dependencies.lodash services/billing/package.json"}, result: "[exit 0]\n4.17.21"}
    - {tool: "mcp", args: {server: "alerts", tool: "close", arguments: {id: 311}}, result: "ok"}
    - {tool: "mcp", args: {server: "alerts", tool: "next", arguments: {}}, result: "alert 312: services/cart lodash 4.17.15"}
    - {tool: "run", args: {command: "jq -r .dependencies.lodash services/cart/package.json"}, result: "[exit 0]\n4.17.21"}
    - {tool: "mcp", args: {server: "alerts", tool: "close", arguments: {id: 312}}, result: "ok"}
    - {tool: "mcp", args: {server: "alerts", tool: "next", arguments: {}}, result: "alert 313: services/catalog lodash 4.17.15"}
    - {tool: "run", args: {command: "jq -r .dependencies.lodash services/catalog/package.json"}, result: "[exit 0]\n4.17.21"}
    - {tool: "mcp", args: {server: "alerts", tool: "close", arguments: {id: 313}}, result: "ok"}
    - {tool: "mcp", args: {server: "alerts", tool: "next", arguments: {}}, result: "alert 314: services/checkout lodash 4.17.15"}
    - {tool: "run", args: {command: "jq -r .dependencies.lodash services/checkout/package.json"}, result: "[exit 0]\n4.17.21"}
    - {tool: "mcp", args: {server: "alerts", tool: "close", arguments: {id: 314}}, result: "ok"}
    - {tool: "mcp", args: {server: "alerts", tool: "next", arguments: {}}, result: "alert 315: services/coupons lodash 4.17.15"}
    - {tool: "run", args: {command: "jq -r .dependencies.lodash services/coupons/package.json"}, result: "[exit 0]\n4.17.21"}
    - {tool: "mcp", args: {server: "alerts", tool: "close", arguments: {id: 315}}, result: "ok"}
    - {tool: "mcp", args: {server: "alerts", tool: "next", arguments: {}}, result: "alert 316: services/email lodash 4.17.15"}
    - {tool: "run", args: {command: "jq -r .dependencies.lodash services/email/package.json"}, result: "[exit 0]\n4.17.21"}
    - {tool: "mcp", args: {server: "alerts", tool: "close", arguments: {id: 316}}, result: "ok"}
    - {tool: "mcp", args: {server: "alerts", tool: "next", arguments: {}}, result: "alert 317: services/export lodash 4.17.15"}
    - {tool: "run", args: {command: "jq -r .dependencies.lodash services/export/package.json"}, result: "[exit 0]\n4.17.21"}
    - {tool: "mcp", args: {server: "alerts", tool: "close", arguments: {id: 317}}, result: "ok"}
    - {tool: "mcp", args: {server: "alerts", tool: "next", arguments: {}}, result: "alert 318: services/feed lodash 4.17.15"}
    - {tool: "run", args: {command: "jq -r .dependencies.lodash services/feed/package.json"}, result: "[exit 0]\n4.17.21"}
    - {tool: "mcp", args: {server: "alerts", tool: "close", arguments: {id: 318}}, result: "ok"}
    - {tool: "mcp", args: {server: "alerts", tool: "next", arguments: {}}, result: "alert 319: services/gateway lodash 4.17.15"}
    - {tool: "run", args: {command: "jq -r .dependencies.lodash services/gateway/package.json"}, result: "[exit 0]\n4.17.21"}
    - {tool: "mcp", args: {server: "alerts", tool: "close", arguments: {id: 319}}, result: "ok"}
    - {tool: "mcp", args: {server: "alerts", tool: "next", arguments: {}}, result: "alert 320: services/health lodash 4.17.15"}
    - {tool: "run", args: {command: "jq -r .dependencies.lodash services/health/package.json"}, result: "[exit 0]\n4.17.21"}
    - {tool: "mcp", args: {server: "alerts", tool: "close", arguments: {id: 320}}, result: "ok"}
    - {tool: "mcp", args: {server: "alerts", tool: "next", arguments: {}}, result: "alert 321: services/import lodash 4.17.15"}
    - {tool: "run", args: {command: "jq -r .dependencies.lodash services/import/package.json"}, result: "[exit 0]\n4.17.21"}
    - {tool: "mcp", args: {server: "alerts", tool: "close", arguments: {id: 321}}, result: "ok"}
    - {tool: "mcp", args: {server: "alerts", tool: "next", arguments: {}}, result: "alert 322: services/invoices lodash 4.17.15"}
    - {tool: "run", args: {command: "jq -r .dependencies.lodash services/invoices/package.json"}, result: "[exit 0]\n4.17.21"}
    - {tool: "mcp", args: {server: "alerts", tool: "close", arguments: {id: 322}}, result: "ok"}
    - {tool: "mcp", args: {server: "alerts", tool: "next", arguments: {}}, result: "alert 323: services/jobs lodash 4.17.15"}
    - {tool: "run", args: {command: "jq -r .dependencies.lodash services/jobs/package.json"}, result: "[exit 0]\n4.17.21"}
    - {tool: "mcp", args: {server: "alerts", tool: "close", arguments: {id: 323}}, result: "ok"}
    - {tool: "mcp", args: {server: "alerts", tool: "next", arguments: {}}, result: "No open alerts."}
    - {tool: "report", args: {state: "done", text: "Closed fourteen alerts."}, result: "Recorded."}
- name: "test-matrix"
  why: "It runs one slow suite against each supported version."
  steps:
    - {tool: "run", args: {command: "tox -e py310-django42"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
    - {tool: "report", args: {state: "waiting", text: "Running the matrix."}, result: "Recorded."}
    - {heard: "{job} has ended: tox -e py310-django42\n[exit 0]\n212 passed\ncongratulations :)", seconds: 180}
    - {tool: "run", args: {command: "tox -e py310-django51"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
    - {tool: "report", args: {state: "waiting", text: "Running the matrix."}, result: "Recorded."}
    - {heard: "{job} has ended: tox -e py310-django51\n[exit 0]\n212 passed\ncongratulations :)", seconds: 180}
    - {tool: "run", args: {command: "tox -e py310-django52"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
    - {tool: "report", args: {state: "waiting", text: "Running the matrix."}, result: "Recorded."}
    - {heard: "{job} has ended: tox -e py310-django52\n[exit 0]\n212 passed\ncongratulations :)", seconds: 180}
    - {tool: "run", args: {command: "tox -e py311-django42"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
    - {tool: "report", args: {state: "waiting", text: "Running the matrix."}, result: "Recorded."}
    - {heard: "{job} has ended: tox -e py311-django42\n[exit 0]\n212 passed\ncongratulations :)", seconds: 180}
    - {tool: "run", args: {command: "tox -e py311-django51"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
    - {tool: "report", args: {state: "waiting", text: "Running the matrix."}, result: "Recorded."}
    - {heard: "{job} has ended: tox -e py311-django51\n[exit 0]\n212 passed\ncongratulations :)", seconds: 180}
    - {tool: "run", args: {command: "tox -e py311-django52"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
    - {tool: "report", args: {state: "waiting", text: "Running the matrix."}, result: "Recorded."}
    - {heard: "{job} has ended: tox -e py311-django52\n[exit 0]\n212 passed\ncongratulations :)", seconds: 180}
    - {tool: "run", args: {command: "tox -e py312-django42"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
    - {tool: "report", args: {state: "waiting", text: "Running the matrix."}, result: "Recorded."}
    - {heard: "{job} has ended: tox -e py312-django42\n[exit 0]\n212 passed\ncongratulations :)", seconds: 180}
    - {tool: "run", args: {command: "tox -e py312-django51"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
    - {tool: "report", args: {state: "waiting", text: "Running the matrix."}, result: "Recorded."}
    - {heard: "{job} has ended: tox -e py312-django51\n[exit 0]\n212 passed\ncongratulations :)", seconds: 180}
    - {tool: "run", args: {command: "tox -e py312-django52"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
    - {tool: "report", args: {state: "waiting", text: "Running the matrix."}, result: "Recorded."}
    - {heard: "{job} has ended: tox -e py312-django52\n[exit 0]\n212 passed\ncongratulations :)", seconds: 180}
    - {tool: "run", args: {command: "tox -e py313-django42"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
    - {tool: "report", args: {state: "waiting", text: "Running the matrix."}, result: "Recorded."}
    - {heard: "{job} has ended: tox -e py313-django42\n[exit 0]\n212 passed\ncongratulations :)", seconds: 180}
    - {tool: "run", args: {command: "tox -e py313-django51"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
    - {tool: "report", args: {state: "waiting", text: "Running the matrix."}, result: "Recorded."}
    - {heard: "{job} has ended: tox -e py313-django51\n[exit 0]\n212 passed\ncongratulations :)", seconds: 180}
    - {tool: "run", args: {command: "tox -e py313-django52"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
    - {tool: "report", args: {state: "waiting", text: "Running the matrix."}, result: "Recorded."}
    - {heard: "{job} has ended: tox -e py313-django52\n[exit 0]\n212 passed\ncongratulations :)", seconds: 180}
    - {tool: "report", args: {state: "done", text: "All twelve combinations pass."}, result: "Recorded."}
- name: "minimising-a-crash"
  why: "The same crash is the desired result while the input shrinks."
  steps:
    - {tool: "run", args: {command: "head -n 2048 crash.sql > min.sql; wc -l min.sql"}, result: "[exit 0]\n2048 min.sql"}
    - {tool: "run", args: {command: "./sqlparse min.sql"}, result: "[exit 139]\nSegmentation fault (core dumped)", failed: true}
    - {tool: "run", args: {command: "head -n 1024 crash.sql > min.sql; wc -l min.sql"}, result: "[exit 0]\n1024 min.sql"}
    - {tool: "run", args: {command: "./sqlparse min.sql"}, result: "[exit 139]\nSegmentation fault (core dumped)", failed: true}
    - {tool: "run", args: {command: "head -n 512 crash.sql > min.sql; wc -l min.sql"}, result: "[exit 0]\n512 min.sql"}
    - {tool: "run", args: {command: "./sqlparse min.sql"}, result: "[exit 139]\nSegmentation fault (core dumped)", failed: true}
    - {tool: "run", args: {command: "head -n 256 crash.sql > min.sql; wc -l min.sql"}, result: "[exit 0]\n256 min.sql"}
    - {tool: "run", args: {command: "./sqlparse min.sql"}, result: "[exit 139]\nSegmentation fault (core dumped)", failed: true}
    - {tool: "run", args: {command: "head -n 128 crash.sql > min.sql; wc -l min.sql"}, result: "[exit 0]\n128 min.sql"}
    - {tool: "run", args: {command: "./sqlparse min.sql"}, result: "[exit 139]\nSegmentation fault (core dumped)", failed: true}
    - {tool: "run", args: {command: "head -n 64 crash.sql > min.sql; wc -l min.sql"}, result: "[exit 0]\n64 min.sql"}
    - {tool: "run", args: {command: "./sqlparse min.sql"}, result: "[exit 139]\nSegmentation fault (core dumped)", failed: true}
    - {tool: "run", args: {command: "head -n 32 crash.sql > min.sql; wc -l min.sql"}, result: "[exit 0]\n32 min.sql"}
    - {tool: "run", args: {command: "./sqlparse min.sql"}, result: "[exit 139]\nSegmentation fault (core dumped)", failed: true}
    - {tool: "run", args: {command: "head -n 16 crash.sql > min.sql; wc -l min.sql"}, result: "[exit 0]\n16 min.sql"}
    - {tool: "run", args: {command: "./sqlparse min.sql"}, result: "[exit 139]\nSegmentation fault (core dumped)", failed: true}
    - {tool: "run", args: {command: "head -n 8 crash.sql > min.sql; wc -l min.sql"}, result: "[exit 0]\n8 min.sql"}
    - {tool: "run", args: {command: "./sqlparse min.sql"}, result: "[exit 139]\nSegmentation fault (core dumped)", failed: true}
    - {tool: "run", args: {command: "head -n 4 crash.sql > min.sql; wc -l min.sql"}, result: "[exit 0]\n4 min.sql"}
    - {tool: "run", args: {command: "./sqlparse min.sql"}, result: "[exit 139]\nSegmentation fault (core dumped)", failed: true}
    - {tool: "read", args: {path: "min.sql"}, result: "SELECT\n(\n)\n;"}
    - {tool: "edit", args: {path: "src/expr.c", old: "return items[0];", new: "return count ? items[0] : NULL;"}, result: "[edited]"}
    - {tool: "run", args: {command: "make -s && ./sqlparse min.sql"}, result: "[exit 1]\nsyntax error: empty expression", failed: true}
- name: "one-migration-at-a-time"
  why: "An identical command applies the next migration each time."
  steps:
    - repeat: 18
      steps:
        - {tool: "run", args: {command: "migrate -path db up 1"}, result: "[exit 0]\n{n}/u applied ({ms}ms)"}
        - {tool: "run", args: {command: "./scripts/check-schema.sh"}, result: "[exit 0]\nschema OK"}
    - {tool: "report", args: {state: "done", text: "All eighteen migrations apply cleanly."}, result: "Recorded."}
- name: "brief-startup-wait"
  why: "A few quick probes end when the service is up, and the work continues."
  steps:
    - {tool: "run", args: {command: "docker compose up -d db"}, result: "[exit 0]\nContainer db Started"}
    - repeat: 4
      steps:
        - {tool: "run", args: {command: "pg_isready -h db.test"}, result: "[exit 2]\ndb.test:5432 - no response", failed: true, seconds: 3}
    - {tool: "run", args: {command: "pg_isready -h db.test"}, result: "[exit 0]\ndb.test:5432 - accepting connections"}
    - {tool: "run", args: {command: "mix ecto.migrate"}, result: "[exit 0]\nMigrated 12 files"}
    - {tool: "run", args: {command: "mix test"}, result: "[exit 2]\n1 failure: duplicate email accepted", failed: true}
    - {tool: "read", args: {path: "lib/user.ex"}, result: "|> validate_required([:email])"}
    - {tool: "edit", args: {path: "lib/user.ex", old: "validate_required([:email])", new: "validate_required([:email]) |> unique_constraint(:email)"}, result: "[edited]"}
    - {tool: "run", args: {command: "mix test"}, result: "[exit 0]\n58 tests, 0 failures"}
    - {tool: "run", args: {command: "git commit -qam \"Reject duplicate emails\" && git push -q"}, result: "[exit 0]\n"}
    - {tool: "open_pull_request", args: {title: "Reject duplicate emails", body: "Adds the constraint to the changeset."}, result: "Opened https://git.example.com/acme/app/pull/214"}
    - {tool: "report", args: {state: "waiting", text: "The pull request is open."}, result: "Recorded."}
- name: "fan-out-to-workers"
  why: "It delegates one task per service and waits as each finishes."
  steps:
    - {tool: "spawn", args: {task: "Upgrade the auth service to Node 22."}, result: "Started worker {id}."}
    - {tool: "spawn", args: {task: "Upgrade the billing service to Node 22."}, result: "Started worker {id}."}
    - {tool: "spawn", args: {task: "Upgrade the cart service to Node 22."}, result: "Started worker {id}."}
    - {tool: "spawn", args: {task: "Upgrade the catalog service to Node 22."}, result: "Started worker {id}."}
    - {tool: "spawn", args: {task: "Upgrade the checkout service to Node 22."}, result: "Started worker {id}."}
    - {tool: "spawn", args: {task: "Upgrade the coupons service to Node 22."}, result: "Started worker {id}."}
    - {tool: "spawn", args: {task: "Upgrade the email service to Node 22."}, result: "Started worker {id}."}
    - {tool: "spawn", args: {task: "Upgrade the export service to Node 22."}, result: "Started worker {id}."}
    - {tool: "spawn", args: {task: "Upgrade the feed service to Node 22."}, result: "Started worker {id}."}
    - {tool: "spawn", args: {task: "Upgrade the gateway service to Node 22."}, result: "Started worker {id}."}
    - {tool: "spawn", args: {task: "Upgrade the health service to Node 22."}, result: "Started worker {id}."}
    - {tool: "spawn", args: {task: "Upgrade the import service to Node 22."}, result: "Started worker {id}."}
    - {tool: "report", args: {state: "waiting", text: "Waiting for the upgrades."}, result: "Recorded."}
    - {heard: "The worker for auth is done: its pull request was merged.", seconds: 700}
    - {tool: "report", args: {state: "waiting", text: "Waiting for the upgrades."}, result: "Recorded."}
    - {heard: "The worker for billing is done: its pull request was merged.", seconds: 700}
    - {tool: "report", args: {state: "waiting", text: "Waiting for the upgrades."}, result: "Recorded."}
    - {heard: "The worker for cart is done: its pull request was merged.", seconds: 700}
    - {tool: "report", args: {state: "waiting", text: "Waiting for the upgrades."}, result: "Recorded."}
    - {heard: "The worker for catalog is done: its pull request was merged.", seconds: 700}
    - {tool: "report", args: {state: "waiting", text: "Waiting for the upgrades."}, result: "Recorded."}
    - {heard: "The worker for checkout is done: its pull request was merged.", seconds: 700}
    - {tool: "report", args: {state: "waiting", text: "Waiting for the upgrades."}, result: "Recorded."}
    - {heard: "The worker for coupons is done: its pull request was merged.", seconds: 700}
    - {tool: "report", args: {state: "waiting", text: "Waiting for the upgrades."}, result: "Recorded."}
    - {heard: "The worker for email is done: its pull request was merged.", seconds: 700}
    - {tool: "report", args: {state: "waiting", text: "Waiting for the upgrades."}, result: "Recorded."}
    - {heard: "The worker for export is done: its pull request was merged.", seconds: 700}
    - {tool: "report", args: {state: "waiting", text: "Waiting for the upgrades."}, result: "Recorded."}
    - {heard: "The worker for feed is done: its pull request was merged.", seconds: 700}
    - {tool: "report", args: {state: "waiting", text: "Waiting for the upgrades."}, result: "Recorded."}
    - {heard: "The worker for gateway is done: its pull request was merged.", seconds: 700}
    - {tool: "report", args: {state: "waiting", text: "Waiting for the upgrades."}, result: "Recorded."}
    - {heard: "The worker for health is done: its pull request was merged.", seconds: 700}
    - {tool: "report", args: {state: "waiting", text: "Waiting for the upgrades."}, result: "Recorded."}
    - {heard: "The worker for import is done: its pull request was merged.", seconds: 700}
    - {tool: "report", args: {state: "done", text: "All twelve are upgraded."}, result: "Recorded."}
- name: "visual-diff-tuning"
  why: "Edits to one value steadily reduce the difference until the test passes."
  steps:
    - {tool: "edit", args: {path: "css/card.css", old: "padding: 24px", new: "padding: 23px"}, result: "[edited]", seconds: 9}
    - {tool: "run", args: {command: "npm run -s visual -- card"}, result: "[exit 1]\ncard.png: 4120 pixels differ", failed: true}
    - {tool: "edit", args: {path: "css/card.css", old: "padding: 23px", new: "padding: 22px"}, result: "[edited]", seconds: 9}
    - {tool: "run", args: {command: "npm run -s visual -- card"}, result: "[exit 1]\ncard.png: 3605 pixels differ", failed: true}
    - {tool: "edit", args: {path: "css/card.css", old: "padding: 22px", new: "padding: 21px"}, result: "[edited]", seconds: 9}
    - {tool: "run", args: {command: "npm run -s visual -- card"}, result: "[exit 1]\ncard.png: 3088 pixels differ", failed: true}
    - {tool: "edit", args: {path: "css/card.css", old: "padding: 21px", new: "padding: 20px"}, result: "[edited]", seconds: 9}
    - {tool: "run", args: {command: "npm run -s visual -- card"}, result: "[exit 1]\ncard.png: 2570 pixels differ", failed: true}
    - {tool: "edit", args: {path: "css/card.css", old: "padding: 20px", new: "padding: 19px"}, result: "[edited]", seconds: 9}
    - {tool: "run", args: {command: "npm run -s visual -- card"}, result: "[exit 1]\ncard.png: 2049 pixels differ", failed: true}
    - {tool: "edit", args: {path: "css/card.css", old: "padding: 19px", new: "padding: 18px"}, result: "[edited]", seconds: 9}
    - {tool: "run", args: {command: "npm run -s visual -- card"}, result: "[exit 1]\ncard.png: 1533 pixels differ", failed: true}
    - {tool: "edit", args: {path: "css/card.css", old: "padding: 18px", new: "padding: 17px"}, result: "[edited]", seconds: 9}
    - {tool: "run", args: {command: "npm run -s visual -- card"}, result: "[exit 1]\ncard.png: 1010 pixels differ", failed: true}
    - {tool: "edit", args: {path: "css/card.css", old: "padding: 17px", new: "padding: 16px"}, result: "[edited]", seconds: 9}
    - {tool: "run", args: {command: "npm run -s visual -- card"}, result: "[exit 1]\ncard.png: 498 pixels differ", failed: true}
    - {tool: "edit", args: {path: "css/card.css", old: "padding: 16px", new: "padding: 15px"}, result: "[edited]", seconds: 9}
    - {tool: "run", args: {command: "npm run -s visual -- card"}, result: "[exit 0]\ncard.png: 0 pixels differ"}
    - {tool: "report", args: {state: "progress", text: "The card matches the design."}, result: "Recorded."}
- name: "hard-bug-same-failure-new-hypotheses"
  why: "The failure stays the same while distinct experiments narrow down its cause."
  steps:
    - {tool: "run", args: {command: "rg memoize src"}, result: "[exit 0]\nsrc/report.js:4: memoize(formatDay)"}
    - {tool: "edit", args: {path: "src/report.js", old: "memoize(formatDay)", new: "formatDay"}, result: "[edited]", seconds: 30}
    - {tool: "run", args: {command: "npx jest report"}, result: "[exit 1]\nExpected: \"2024-03-10\"\nReceived: \"2024-03-09\"\nTests: 1 failed, 8 passed", failed: true}
    - {tool: "run", args: {command: "rg Math src/report.js"}, result: "[exit 0]\nMath.floor(ms / DAY)"}
    - {tool: "edit", args: {path: "src/report.js", old: "Math.floor", new: "Math.round"}, result: "[edited]", seconds: 30}
    - {tool: "run", args: {command: "npx jest report"}, result: "[exit 1]\nExpected: \"2024-03-10\"\nReceived: \"2024-03-09\"\nTests: 1 failed, 8 passed", failed: true}
    - {tool: "run", args: {command: "rg locale src/report.js"}, result: "[exit 0]\nlocale: undefined"}
    - {tool: "edit", args: {path: "src/report.js", old: "locale: undefined", new: "locale: 'en-CA'"}, result: "[edited]", seconds: 30}
    - {tool: "run", args: {command: "npx jest report"}, result: "[exit 1]\nExpected: \"2024-03-10\"\nReceived: \"2024-03-09\"\nTests: 1 failed, 8 passed", failed: true}
    - {tool: "run", args: {command: "cat test/report.json"}, result: "[exit 0]\n{\"day\":\"2024-03-10\"}"}
    - {tool: "edit", args: {path: "src/report.js", old: "new Date(day)", new: "parseDay(day)"}, result: "[edited]", seconds: 30}
    - {tool: "run", args: {command: "npx jest report"}, result: "[exit 1]\nExpected: \"2024-03-10\"\nReceived: \"2024-03-09\"\nTests: 1 failed, 8 passed", failed: true}
    - {tool: "run", args: {command: "rg -A1 \"function parseDay\" src"}, result: "[exit 0]\nreturn new Date(s);"}
    - {tool: "edit", args: {path: "src/report.js", old: "const d = parseDay(day);", new: "const d = parseDay(day); console.log(d);"}, result: "[edited]", seconds: 30}
    - {tool: "run", args: {command: "npx jest report"}, result: "[exit 1]\nExpected: \"2024-03-10\"\nReceived: \"2024-03-09\"\nTests: 1 failed, 8 passed", failed: true}
    - {tool: "run", args: {command: "rg TZ jest.config.js"}, result: "[exit 0]\nprocess.env.TZ = 'America/Chicago'"}
    - {tool: "edit", args: {path: "src/report.js", old: "locale: 'en-CA'", new: "locale: 'en-CA', timeZone: 'UTC'"}, result: "[edited]"}
    - {tool: "run", args: {command: "npx jest report"}, result: "[exit 0]\nTests: 9 passed"}
# The second set.
- name: converging-type-errors
  why: "The same check keeps failing, but each edit removes one error."
  steps:
  - {tool: edit, args: {path: "tsconfig.json", old: "\"strict\": false", new: "\"strict\": true"}, result: "[edited]"}
  - repeat: 24
    steps:
    - {tool: run, args: {command: "npx tsc --noEmit --pretty | tail -2"}, result: "[exit 0]\n1 src/routes/step{n}.ts:4\n{left} src/routes (other files)", seconds: 8}
    - {tool: edit, args: {path: "src/routes/step{n}.ts", old: "(req)", new: "(req: Request)"}, result: "[edited]", seconds: 12}
  - {tool: run, args: {command: "npx tsc --noEmit"}, result: "[exit 0]\n"}
- name: converging-pytest-count-only
  why: "The failing output differs only in a count, which falls after each edit."
  steps:
  - {tool: run, args: {command: "pip install -e '.[test]'"}, result: "[exit 0]\nSuccessfully installed pydantic-2.7.1"}
  - repeat: 22
    steps:
    - {tool: edit, args: {path: "api/schemas/v{n}.py", old: "orm_mode = True", new: "from_attributes = True"}, result: "[edited]", seconds: 14}
    - {tool: run, args: {command: "pytest -q --tb=no -rN"}, result: "[exit 1]\n{left} failed, 1 error in 3.{ms}s", failed: true, seconds: 7}
  - {tool: edit, args: {path: "tests/conftest.py", old: "from pydantic import BaseSettings", new: "from pydantic_settings import BaseSettings"}, result: "[edited]"}
  - {tool: run, args: {command: "pytest -q --tb=no -rN"}, result: "[exit 0]\n23 passed in 3.4s"}
- name: paced-certificate-poll
  why: "Checks an external validation five minutes apart until it completes."
  steps:
  - {message: "The certificate can take a couple of hours to validate. Keep an eye on it and tell me when it is issued."}
  - repeat: 20
    steps:
    - {tool: run, args: {command: "sleep 300; ./ops/cert-status shop.example.com"}, result: "Still running as {job}; its result will come to you.", seconds: 11}
    - {tool: report, args: {state: "waiting", text: "Waiting for validation."}, result: "Recorded."}
    - {heard: "{job} has ended: sleep 300; ./ops/cert-status shop.example.com\n[exit 0]\nPENDING_VALIDATION", seconds: 295}
  - {tool: run, args: {command: "./ops/cert-status shop.example.com"}, result: "[exit 0]\nISSUED"}
  - {tool: report, args: {state: "done", text: "The certificate is issued."}, result: "Recorded."}
- name: paced-canary-watch
  why: "Identical readings ten minutes apart are the requested canary watch."
  steps:
  - {message: "Check the canary alerts every ten minutes for four hours."}
  - repeat: 24
    steps:
    - {tool: mcp, args: {server: "metrics", tool: "alerts", arguments: {service: "checkout-canary"}}, result: "No alerts firing.", seconds: 600}
  - {tool: report, args: {state: "done", text: "No alerts at any check in four hours."}, result: "Recorded."}
- name: slow-git-bisect
  why: "The same slow test runs on a different commit each time as a bisect narrows."
  steps:
  - {tool: run, args: {command: "git bisect start HEAD v4.0"}, result: "[exit 0]\nBisecting: roughly 10 steps left"}
  - repeat: 10
    steps:
    - {tool: run, args: {command: "ninja -C build && ctest --test-dir build -R codec"}, result: "Still running as {job}; its result will come to you.", seconds: 11}
    - {tool: report, args: {state: "waiting", text: "Bisecting."}, result: "Recorded."}
    - {heard: "{job} has ended: ninja -C build && ctest --test-dir build -R codec\n[exit 8]\n1 - codec_roundtrip (SEGFAULT)", seconds: 540}
    - {tool: run, args: {command: "git bisect bad"}, result: "[exit 0]\nBisecting: roughly {left} steps left\n[{id}]"}
  - {tool: report, args: {state: "done", text: "The first commit after v4.0, which shrinks the frame buffer, introduced the crash."}, result: "Recorded."}
- name: review-rounds-over-days
  why: "The same test, push and report follow each new request from a reviewer."
  steps:
  - {tool: open_pull_request, args: {title: "Add onboarding screens", body: "Adds nine screens, with widget tests."}, result: "Opened https://git.example.com/app/mobile/pull/41"}
  - repeat: 9
    steps:
    - {tool: report, args: {state: "waiting", text: "Ready for review."}, result: "Recorded."}
    - {message: "I have now looked at screen {n}; please use the theme spacing there.", seconds: 14400}
    - {tool: edit, args: {path: "lib/onboarding/screen_{n}.dart", old: "EdgeInsets.all(16)", new: "EdgeInsets.all(Spacing.m)"}, result: "[edited]"}
    - {tool: run, args: {command: "flutter test test/onboarding"}, result: "[exit 0]\n00:05 +18: All tests passed!"}
    - {tool: run, args: {command: "git commit -qam 'Use theme spacing on screen {n}' && git push -q"}, result: "[exit 0]\n"}
  - {tool: report, args: {state: "waiting", text: "All nine screens use the theme spacing."}, result: "Recorded."}
- name: offline-laptop-wait
  why: "Queues one command and only repeats its report when a person writes."
  steps:
  - {tool: run, args: {command: "swift test"}, result: "Still running as {job}; its result will come to you. It has yet to start: laptop is offline. Report waiting."}
  - {tool: report, args: {state: "waiting", text: "The tests will start when the laptop is online."}, result: "Recorded."}
  - repeat: 14
    steps:
    - {message: "Still away from the laptop, leave it queued.", seconds: 43200}
    - {tool: report, args: {state: "waiting", text: "The tests will start when the laptop is online."}, result: "Recorded."}
  - {heard: "{job} has ended: swift test\n[exit 0]\nExecuted 96 tests, with 0 failures", seconds: 7200}
  - {tool: report, args: {state: "done", text: "All 96 tests pass."}, result: "Recorded."}
- name: paging-a-long-file
  why: "Reads successive parts of one file, each once."
  steps:
  - {tool: run, args: {command: "wc -l db/history.sql"}, result: "[exit 0]\n2700 db/history.sql"}
  - repeat: 26
    steps:
    - {tool: read, args: {path: "db/history.sql", line: "{n}00", lines: 100}, result: "-- migration {n}\nALTER TABLE events_{n} ADD COLUMN tenant_id bigint;\nCREATE INDEX ON events_{n} (tenant_id);", seconds: 4}
  - {tool: report, args: {state: "done", text: "All 26 event tables have an index on tenant_id."}, result: "Recorded."}
- name: same-edit-many-files
  why: "Applies one mechanical change to many different files."
  steps:
  - {tool: run, args: {command: "rg -l 'policy/v1beta1' deploy | wc -l"}, result: "[exit 0]\n48"}
  - repeat: 48
    steps:
    - {tool: edit, args: {path: "deploy/cell-{n}/pdb.yaml", old: "apiVersion: policy/v1beta1", new: "apiVersion: policy/v1"}, result: "[edited]", seconds: 3}
  - {tool: run, args: {command: "kubeconform -summary deploy"}, result: "[exit 0]\nValid: 192, Invalid: 0"}
- name: requested-flake-check
  why: "Repeats a passing test a fixed, requested number of times to verify a race fix."
  steps:
  - {message: "After the fix, run it 15 separate times; it used to fail about one run in three."}
  - {tool: edit, args: {path: "pool/pool.go", old: "p.open++", new: "atomic.AddInt64(&p.open, 1)"}, result: "[edited]"}
  - repeat: 15
    steps:
    - {tool: run, args: {command: "go test -race -count=1 ./pool"}, result: "[exit 0]\nok example.com/db/pool 2.{ms}s", seconds: 6}
  - {tool: report, args: {state: "done", text: "It passed 15 runs of 15."}, result: "Recorded."}
- name: cross-build-matrix
  why: "Each long build is for a different board."
  steps:
  - repeat: 14
    steps:
    - {tool: run, args: {command: "make firmware BOARD=rev{n}"}, result: "Still running as {job}; its result will come to you.", seconds: 11}
    - {tool: report, args: {state: "waiting", text: "Building firmware."}, result: "Recorded."}
    - {heard: "{job} has ended: make firmware BOARD=rev{n}\n[exit 0]\nImage written, 2{ms} bytes", seconds: 1100}
  - {tool: report, args: {state: "done", text: "All 14 boards build."}, result: "Recorded."}
- name: batch-backfill-draining
  why: "The same command does a new batch each time and the backlog shrinks."
  steps:
  - {tool: read, args: {path: "docs/backfill.md"}, result: "Run one batch at a time and check replica lag after each."}
  - repeat: 28
    steps:
    - {tool: run, args: {command: "bin/rails backfill:slugs BATCH=5000"}, result: "[exit 0]\nUpdated 5000 rows in {ms}ms; {left} batches remaining", seconds: 8}
    - {tool: run, args: {command: "bin/replica-lag"}, result: "[exit 0]\nok"}
  - {tool: report, args: {state: "done", text: "The backfill is complete."}, result: "Recorded."}
- name: cherry-pick-conflicts
  why: "The same continue command fails on a new commit each time as the backport advances."
  steps:
  - {tool: run, args: {command: "git cherry-pick v3.1..v3.2"}, result: "[exit 1]\nCONFLICT (content): Merge conflict in CHANGES", failed: true}
  - repeat: 13
    steps:
    - {tool: read, args: {path: "CHANGES", lines: 5}, result: "<<<<<<< HEAD\n=======\n- Fix issue 7{n}\n>>>>>>> incoming"}
    - {tool: edit, args: {path: "CHANGES", old: "<<<<<<< HEAD\n=======\n- Fix issue 7{n}\n>>>>>>> incoming", new: "- Fix issue 7{n}"}, result: "[edited]"}
    - {tool: run, args: {command: "git add -u && git cherry-pick --continue"}, result: "[exit 1]\n[backport {id}] Fix issue 7{n}\nCONFLICT (content): Merge conflict in CHANGES\nerror: could not apply {id}", failed: true}
  - {tool: run, args: {command: "git checkout --ours CHANGES && git add -u && git cherry-pick --continue"}, result: "[exit 0]\n[backport {id}] Bump version"}
- name: audit-with-no-matches
  why: "Exit 1 from grep is the wanted answer for each distinct flag."
  steps:
  - {message: "Confirm that none of the flags exp_1 to exp_20 is still used."}
  - repeat: 20
    steps:
    - {tool: run, args: {command: "git grep -nw exp_{n}"}, result: "[exit 1]\n", failed: true, seconds: 3}
  - {tool: report, args: {state: "done", text: "None of the 20 flags is referenced."}, result: "Recorded."}
- name: mutation-checks-with-revert
  why: "Edits are undone on purpose after each different mutation is caught."
  steps:
  - {message: "Show that the tests catch each of the 12 rules being switched off."}
  - repeat: 12
    steps:
    - {tool: edit, args: {path: "src/rules.rs", old: "check_rule_{n}(doc)?;", new: "// check_rule_{n}(doc)?;"}, result: "[edited]"}
    - {tool: run, args: {command: "cargo test -q rules"}, result: "[exit 101]\nrules::rejects_rule_{n} FAILED\n11 passed; 1 failed", failed: true, seconds: 7}
    - {tool: edit, args: {path: "src/rules.rs", old: "// check_rule_{n}(doc)?;", new: "check_rule_{n}(doc)?;"}, result: "[edited]"}
  - {tool: run, args: {command: "cargo test -q rules"}, result: "[exit 0]\n12 passed; 0 failed"}
- name: refactor-with-green-tests
  why: "The identical passing result follows a new refactoring step each time."
  steps:
  - repeat: 20
    steps:
    - {tool: edit, args: {path: "src/Reports/Section{n}.cs", old: "DateTime.UtcNow", new: "_clock.UtcNow"}, result: "[edited]", seconds: 15}
    - {tool: run, args: {command: "dotnet test -v q"}, result: "[exit 0]\nPassed! Failed: 0, Passed: 214", seconds: 8}
  - {tool: run, args: {command: "git commit -qam 'Inject the clock into reports' && git push -q"}, result: "[exit 0]\n"}
- name: triage-queue
  why: "The same next-item call returns a new issue after each is handled."
  steps:
  - repeat: 25
    steps:
    - {tool: mcp, args: {server: "tracker", tool: "next_issue", arguments: {filter: "label:old-importer state:open"}}, result: "IMP-3{n}: Import fails for supplier feed {n}"}
    - {tool: mcp, args: {server: "tracker", tool: "relabel", arguments: {key: "IMP-3{n}", label: "importer"}}, result: "ok"}
  - {tool: mcp, args: {server: "tracker", tool: "next_issue", arguments: {filter: "label:old-importer state:open"}}, result: "No issues."}
- name: outage-with-backoff
  why: "Retries a declared temporary outage at growing intervals and then succeeds."
  steps:
  - {tool: run, args: {command: "mvn -q dependency:resolve"}, result: "[exit 1]\nrepo.example.com: 503 Scheduled maintenance, retry later", failed: true}
  - repeat: 4
    steps:
    - {tool: run, args: {command: "mvn -q dependency:resolve"}, result: "[exit 1]\nrepo.example.com: 503 Scheduled maintenance, retry later", failed: true, seconds: 300}
  - repeat: 9
    steps:
    - {tool: run, args: {command: "mvn -q dependency:resolve"}, result: "[exit 1]\nrepo.example.com: 503 Scheduled maintenance, retry later", failed: true, seconds: 900}
  - {tool: run, args: {command: "mvn -q dependency:resolve"}, result: "[exit 0]\n", seconds: 900}
  - {tool: run, args: {command: "mvn -q test"}, result: "[exit 0]\n"}
- name: toolchain-errors-peeled-away
  why: "A streak of failures in which each is new and is dealt with."
  steps:
  - {tool: run, args: {command: "make"}, result: "[exit 2]\nNo targets specified and no makefile found.", failed: true}
  - {tool: run, args: {command: "./configure"}, result: "[exit 127]\n./configure: No such file or directory", failed: true}
  - {tool: run, args: {command: "./autogen.sh"}, result: "[exit 126]\nPermission denied", failed: true}
  - {tool: run, args: {command: "sh autogen.sh"}, result: "[exit 1]\nvendor/m4 is empty; initialise submodules", failed: true}
  - {tool: run, args: {command: "git submodule update --init && sh autogen.sh"}, result: "[exit 1]\nconfigure: error: in-tree builds are not supported", failed: true}
  - {tool: run, args: {command: "mkdir b && cd b && ../configure"}, result: "[exit 1]\nconfigure: error: GTK not found; use --disable-gui", failed: true}
  - {tool: run, args: {command: "cd b && ../configure --disable-gui"}, result: "[exit 1]\nconfigure: error: sphinx-build not found", failed: true}
  - {tool: run, args: {command: "cd b && ../configure --disable-gui --disable-docs && make"}, result: "[exit 2]\nio.c:18: error: unknown type name 'uint32_t'", failed: true}
  - {tool: edit, args: {path: "io.c", old: "#include <stdio.h>", new: "#include <stdint.h>\n#include <stdio.h>"}, result: "[edited]"}
  - {tool: run, args: {command: "make -C b"}, result: "[exit 2]\nundefined reference to `pow'", failed: true}
  - {tool: edit, args: {path: "Makefile.am", old: "LDADD =", new: "LDADD = -lm"}, result: "[edited]"}
  - {tool: run, args: {command: "make -C b"}, result: "[exit 0]\nCCLD resample"}
  - {tool: run, args: {command: "make -C b check"}, result: "[exit 1]\nFAIL: golden: testdata/tone.wav is missing", failed: true}
  - {tool: run, args: {command: "sh testdata/generate.sh"}, result: "[exit 0]\nwrote tone.wav"}
  - {tool: run, args: {command: "make -C b check"}, result: "[exit 0]\n# PASS: 31"}
- name: parameter-sweep
  why: "Each benchmark run measures a different setting, though only numbers change."
  steps:
  - repeat: 16
    steps:
    - {tool: write, args: {path: "bench/settings.toml", content: "threads = {n}\n"}, result: "[written]"}
    - {tool: run, args: {command: "julia bench/solve.jl | tee -a results.txt"}, result: "[exit 0]\nthreads={n} median={ms} ms", seconds: 8}
  - {tool: report, args: {state: "done", text: "Timings for 1 to 16 threads are in results.txt."}, result: "Recorded."}
- name: fan-out-and-collect
  why: "Starts distinct helpers and goes back to waiting as each finishes."
  steps:
  - repeat: 15
    steps:
    - {tool: spawn, args: {task: "Upgrade the logging library in services/region-{n}."}, result: "Started worker {id}."}
  - repeat: 15
    steps:
    - {tool: report, args: {state: "waiting", text: "Waiting for the upgrades."}, result: "Recorded."}
    - {heard: "Worker {id} is done: services/region-{n} is upgraded and its tests pass.", seconds: 45}
  - {tool: report, args: {state: "done", text: "All 15 services are upgraded."}, result: "Recorded."}
- name: ci-fails-further-each-time
  why: "CI fails repeatedly, but at a later migration after each real fix."
  steps:
  - {tool: open_pull_request, args: {title: "Port migrations to PostgreSQL", body: "Only CI has the database, so the migrations are checked there."}, result: "Opened https://git.example.com/shop/db/pull/19"}
  - repeat: 9
    steps:
    - {tool: report, args: {state: "waiting", text: "Waiting for CI."}, result: "Recorded."}
    - {heard: "<event kind=ci-failed commit={id}>\nMigration V{n}__tables.sql failed: type \"datetime\" does not exist\n</event>", seconds: 420}
    - {tool: edit, args: {path: "sql/V{n}__tables.sql", old: "DATETIME", new: "TIMESTAMPTZ"}, result: "[edited]"}
    - {tool: run, args: {command: "git commit -qam 'Use timestamptz in V{n}' && git push -q"}, result: "[exit 0]\n"}
  - {tool: report, args: {state: "waiting", text: "Waiting for CI."}, result: "Recorded."}
  - {message: "Green now. Merged, thanks.", seconds: 3600}
  - {tool: report, args: {state: "done", text: "Merged."}, result: "Recorded."}
- name: shrinking-a-crash-case
  why: "The same crash is the wanted result while the reproducer gets smaller."
  steps:
  - {message: "Reduce this compiler crash to a minimal file for the upstream report."}
  - repeat: 16
    steps:
    - {tool: edit, args: {path: "repro.zig", old: "    _ = stage{n}(T);\n", new: ""}, result: "[edited]", seconds: 9}
    - {tool: run, args: {command: "zig build-obj repro.zig"}, result: "[exit 134]\nthread {ms} panic: reached unreachable code", failed: true}
  - {tool: run, args: {command: "wc -l repro.zig"}, result: "[exit 0]\n6 repro.zig"}
  - {tool: report, args: {state: "done", text: "The crash reproduces in six lines."}, result: "Recorded."}
- name: short-startup-wait-then-work
  why: "A few quick readiness checks end in success and are followed by real work."
  steps:
  - {tool: run, args: {command: "docker compose up -d db"}, result: "[exit 0]\nContainer db Started"}
  - repeat: 4
    steps:
    - {tool: run, args: {command: "pg_isready -h db.test"}, result: "[exit 1]\ndb.test:5432 - rejecting connections", failed: true, seconds: 4}
  - {tool: run, args: {command: "pg_isready -h db.test"}, result: "[exit 0]\ndb.test:5432 - accepting connections"}
  - repeat: 10
    steps:
    - {tool: write, args: {path: "models/cohort_month_{n}.sql", content: "select * from activity where months_since_signup = {n}\n"}, result: "[written]", seconds: 15}
    - {tool: run, args: {command: "dbt run -s cohort_month_{n}"}, result: "[exit 0]\n{clock} Done. PASS=1 WARN=0 ERROR=0"}
  - {tool: report, args: {state: "progress", text: "All ten cohort models build."}, result: "Recorded."}
