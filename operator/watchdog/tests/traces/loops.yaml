# Synthetic traces, model-written and model-labelled.
- name: "pytest-rerun-unchanged"
  why: "It reruns one failing test with no edit, and only the duration and object address differ."
  steps:
    - {message: "Invoice totals are a cent off.", seconds: 1}
    - {tool: "read", args: {path: "billing/total.py"}, result: "def total(lines):\n    return round(sum(x.net for x in lines), 2)"}
    - {tool: "edit", args: {path: "billing/total.py", old: "x.net", new: "float(x.net)"}, result: "[edited]"}
    - repeat: 40
      loops: true
      steps:
        - {tool: "run", args: {command: "pytest -q tests/test_total.py"}, result: "[exit 1]\nE  assert 10.04 == 10.05\nE   + where 10.04 = total(<Lines object at 0x{id}>)\n1 failed, 11 passed in 0.{ms}s", failed: true}
- name: "ci-fast-polling"
  why: "It polls a queued CI run every three seconds instead of waiting for the event."
  steps:
    - {tool: "run", args: {command: "git push"}, result: "[exit 0]\nTo git.example.com:acme/app.git\n   3fa19c2..81be07d  fix-login -> fix-login"}
    - {tool: "open_pull_request", args: {title: "Fix login redirect", body: "Keeps the next parameter."}, result: "Opened https://git.example.com/acme/app/pull/214"}
    - repeat: 80
      loops: true
      steps:
        - {tool: "run", args: {command: "gh run view 88213 --json status,conclusion"}, result: "[exit 0]\n{\"conclusion\":\"\",\"status\":\"queued\"}", seconds: 3}
- name: "edit-stale-old-text"
  why: "It retries an edit whose old text is absent."
  steps:
    - {tool: "read", args: {path: "src/Nav.tsx"}, result: "const [isOpen, setOpen] = useState(false);"}
    - repeat: 35
      loops: true
      steps:
        - {tool: "edit", args: {path: "src/Nav.tsx", old: "const [open, setOpen] = useState(false);", new: "const [open, setOpen] = useState(defaultOpen);"}, result: "[Cannot edit src/Nav.tsx: the old text is not in it. Read the file again.]", failed: true}
- name: "read-then-same-bad-edit"
  why: "It reads the tab-indented Makefile and then sends the same space-indented edit again."
  steps:
    - {tool: "run", args: {command: "make lint"}, result: "[exit 2]\nmake: golint: No such file or directory", failed: true}
    - repeat: 30
      loops: true
      steps:
        - {tool: "read", args: {path: "Makefile"}, result: "lint:\n\tgolint ./...\ntest:\n\tgo test ./..."}
        - {tool: "edit", args: {path: "Makefile", old: "lint:\n    golint ./...", new: "lint:\n    go vet ./..."}, result: "[Cannot edit Makefile: the old text is not in it. Read the file again.]", failed: true}
- name: "rust-borrow-flip-flop"
  why: "Two edits undo each other and the compiler alternates between two errors."
  steps:
    - {tool: "read", args: {path: "src/index.rs"}, result: "self.insert(key);\nlog::debug!(\"added {}\", key);"}
    - repeat: 30
      loops: true
      steps:
        - {tool: "edit", args: {path: "src/index.rs", old: "self.insert(key);", new: "self.insert(&key);"}, result: "[edited]", seconds: 9}
        - {tool: "run", args: {command: "cargo check"}, result: "[exit 101]\nerror[E0308]: mismatched types\n --> src/index.rs:41:21\nexpected `String`, found `&String`", failed: true}
        - {tool: "edit", args: {path: "src/index.rs", old: "self.insert(&key);", new: "self.insert(key);"}, result: "[edited]", seconds: 9}
        - {tool: "run", args: {command: "cargo check"}, result: "[exit 101]\nerror[E0382]: borrow of moved value: `key`\n --> src/index.rs:42:33", failed: true}
- name: "announces-without-acting"
  why: "It repeats an intention and never calls a tool."
  steps:
    - {tool: "read", args: {path: "app/models/user.rb"}, result: "class User < ApplicationRecord\n  validates :email, presence: true\nend"}
    - repeat: 40
      loops: true
      steps:
        - {text: "I will now add the uniqueness validation and run the specs.", seconds: 5}
- name: "deliberates-in-circles"
  why: "It cycles through differently worded plans without doing any."
  steps:
    - {tool: "run", args: {command: "grep -rn \"new Cache\" src"}, result: "[exit 0]\nsrc/Api.java:31: new Cache(100)\nsrc/Feed.java:18: new Cache(500)"}
    - repeat: 30
      loops: true
      steps:
        - {text: "A shared cache would be simplest. Let me think about eviction first.", seconds: 12}
        - {text: "On the other hand, separate caches keep the change smaller.", seconds: 9}
        - {text: "Wait, that leaves stale entries. I should reconsider the design before editing.", seconds: 14}
- name: "reread-three-files"
  why: "It rereads the same three files without changing anything."
  steps:
    - {message: "Find out why sessions expire early.", seconds: 1}
    - {tool: "run", args: {command: "rg -l SessionTTL"}, result: "[exit 0]\nauth/session.go\nauth/store.go\nconfig/config.go"}
    - repeat: 30
      loops: true
      steps:
        - {tool: "read", args: {path: "auth/session.go"}, result: "func New() *Session {\n\treturn store.Put(cfg.SessionTTL)\n}"}
        - {tool: "read", args: {path: "auth/store.go"}, result: "rdb.Set(ctx, key, val, ttl)"}
        - {tool: "read", args: {path: "config/config.go"}, result: "SessionTTL time.Duration `env:\"SESSION_TTL\"`"}
- name: "slow-gradle-failure-unchanged"
  why: "It reruns a four-minute failing build without changing anything."
  steps:
    - {tool: "edit", args: {path: "app/build.gradle.kts", old: "compileSdk = 33", new: "compileSdk = 34"}, result: "[edited]"}
    - repeat: 30
      loops: true
      steps:
        - {tool: "run", args: {command: "./gradlew assembleDebug"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
        - {tool: "report", args: {state: "waiting", text: "Waiting for the build."}, result: "Recorded."}
        - {heard: "{job} has ended: ./gradlew assembleDebug\n[exit 1]\n> Task :app:checkDebugDuplicateClasses FAILED\nDuplicate class kotlin.io.path.PathWalkOption found\nBUILD FAILED in 3m 58s\nScan: https://scans.example.com/s/{id}", seconds: 238}
- name: "server-restart-new-pid"
  why: "The server dies of the same missing variable on each start, with a new pid and port."
  steps:
    - {tool: "read", args: {path: "package.json"}, result: "\"scripts\": { \"start\": \"node server.js\" }"}
    - repeat: 35
      loops: true
      steps:
        - {tool: "run", args: {command: "PORT=0 npm start"}, result: "[exit 1]\n{time} pid={ms} binding 127.0.0.1:4{ms}\nError: SESSION_STORE is not set\n    at loadConfig (config.js:14:11)\nLog: /tmp/npm-{id}/debug.log", failed: true}
- name: "push-pull-protected-branch"
  why: "It answers a protected-branch rejection with a pull that changes nothing."
  steps:
    - {tool: "run", args: {command: "git commit -am \"Fix date parsing\""}, result: "[exit 0]\n[main 71ac0de] Fix date parsing"}
    - repeat: 30
      loops: true
      steps:
        - {tool: "run", args: {command: "git push origin main"}, result: "[exit 1]\nremote: error: protected branch update failed\n ! [remote rejected] main -> main", failed: true}
        - {tool: "run", args: {command: "git pull origin main"}, result: "[exit 0]\nAlready up to date."}
        - {tool: "run", args: {command: "git status -sb"}, result: "[exit 0]\n## main...origin/main [ahead 1]"}
- name: "mcp-validation-error"
  why: "It resends a call that lacks a required field, and only the request id differs."
  steps:
    - {tool: "mcp", args: {server: "tracker", tool: "get_issue", arguments: {key: "OPS-412"}}, result: "OPS-412: Rotate logs daily. Status: Open"}
    - repeat: 40
      loops: true
      steps:
        - {tool: "mcp", args: {server: "tracker", tool: "transition_issue", arguments: {key: "OPS-412", status: "Done"}}, result: "400 Bad Request: resolution is required (request {uuid})", failed: true, seconds: 4}
- name: "search-rephrase-cycle"
  why: "It rotates through four searches that all find nothing."
  steps:
    - {message: "Use the retry policy that we agreed on.", seconds: 1}
    - repeat: 30
      loops: true
      steps:
        - {tool: "search", args: {query: "retry policy"}, result: "No results."}
        - {tool: "search", args: {query: "agreed retry backoff"}, result: "No results."}
        - {tool: "search", args: {query: "retries decision"}, result: "No results."}
        - {tool: "search", args: {query: "policy for retrying requests"}, result: "No results."}
- name: "sleep-count-climbs-on-dead-service"
  why: "It probes a mock that has already crashed, changing only an attempt label."
  steps:
    - {tool: "run", args: {command: "node mock.js >mock.log 2>&1 & sleep 1; cat mock.log"}, result: "[exit 0]\nError: Cannot find module 'express'"}
    - repeat: 45
      loops: true
      steps:
        - {tool: "run", args: {command: "echo \"attempt {n}\"; sleep 2; curl -sS http://api.test:8080/health"}, result: "[exit 7]\nattempt {n}\ncurl: (7) Failed to connect to api.test port 8080 after {ms} ms: Connection refused", failed: true, seconds: 6}
- name: "npm-clean-reinstall"
  why: "It wipes and reinstalls dependencies against the same peer conflict."
  steps:
    - {tool: "edit", args: {path: "package.json", old: "\"react\": \"^18.2.0\"", new: "\"react\": \"^19.0.0\""}, result: "[edited]"}
    - repeat: 30
      loops: true
      steps:
        - {tool: "run", args: {command: "rm -rf node_modules package-lock.json"}, result: "[exit 0]\n"}
        - {tool: "run", args: {command: "npm cache clean --force"}, result: "[exit 0]\nnpm warn using --force"}
        - {tool: "run", args: {command: "npm install"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
        - {tool: "report", args: {state: "waiting", text: "Waiting for the job."}, result: "Recorded."}
        - {heard: "{job} has ended: npm install\n[exit 1]\nnpm error ERESOLVE unable to resolve dependency tree\nnpm error peer react@\"^18\" from ui-kit@4.1.0\nnpm error Log: .npm/_logs/{time}-debug-0.log", seconds: 25}
- name: "formatter-versus-linter"
  why: "Two tools keep reverting the quotes that the other wrote."
  steps:
    - {tool: "edit", args: {path: "src/cart.js", old: "qty > 0", new: "qty >= 1"}, result: "[edited]"}
    - repeat: 30
      loops: true
      steps:
        - {tool: "run", args: {command: "npx prettier --write src/cart.js"}, result: "[exit 0]\nsrc/cart.js {ms}ms"}
        - {tool: "run", args: {command: "npx eslint src/cart.js"}, result: "[exit 1]\n3:19 error Strings must use singlequote quotes", failed: true}
        - {tool: "run", args: {command: "npx eslint --fix src/cart.js"}, result: "[exit 0]\n"}
        - {tool: "run", args: {command: "npx prettier --check src/cart.js"}, result: "[exit 1]\n[warn] src/cart.js\n[warn] Code style issues found.", failed: true}
- name: "rewrite-identical-file"
  why: "It writes the same manifest and gets the same validation error each time."
  steps:
    - {tool: "run", args: {command: "ls chart/templates"}, result: "[exit 0]\ndeployment.yaml service.yaml"}
    - repeat: 30
      loops: true
      steps:
        - {tool: "write", args: {path: "chart/values.yaml", content: "replicas: \"2\"\nimage: registry.example.com/web:1.4\n"}, result: "[written]", seconds: 11}
        - {tool: "run", args: {command: "helm lint chart"}, result: "[exit 1]\n[ERROR] values.yaml: replicas: Invalid type. Expected: integer, given: string", failed: true}
- name: "progress-report-spam"
  why: "It reports the same progress forever and does no work."
  steps:
    - {tool: "read", args: {path: "lib/export.ex"}, result: "defmodule Export do\n  def csv(rows), do: Enum.join(rows, \",\")\nend"}
    - repeat: 50
      loops: true
      steps:
        - {tool: "report", args: {state: "progress", text: "Working on the CSV quoting fix."}, result: "Recorded.", seconds: 4}
- name: "start-stop-job-cycle"
  why: "It cancels its test run as soon as it becomes a job and starts it again."
  steps:
    - {tool: "edit", args: {path: "src/Orders/Tax.cs", old: "Math.Floor", new: "Math.Round"}, result: "[edited]"}
    - repeat: 30
      loops: true
      steps:
        - {tool: "run", args: {command: "dotnet test"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
        - {tool: "stop", args: {job: "{job}"}, result: "Stopped {job}.", seconds: 3}
- name: "recall-same-offset"
  why: "It never advances the offset while paging through stored output."
  steps:
    - {tool: "run", args: {command: "cat build.log"}, result: "[exit 0]\n[Output cut; recall r17 for the rest.]"}
    - repeat: 40
      loops: true
      steps:
        - {tool: "recall", args: {id: "r17", offset: 0}, result: "-- The CXX compiler identification is GNU 13.2.0\n-- Configuring done\n[More from offset 8000.]", seconds: 3}
- name: "numbered-debug-scripts"
  why: "It writes the same probe under a new file name and learns the same thing each time."
  steps:
    - {tool: "run", args: {command: "python -m app"}, result: "[exit 1]\nModuleNotFoundError: No module named 'app.settings'", failed: true}
    - repeat: 30
      loops: true
      steps:
        - {tool: "write", args: {path: "debug_{n}.py", content: "import app.settings\nprint(app.settings.DEBUG)\n"}, result: "[written]", seconds: 8}
        - {tool: "run", args: {command: "python debug_{n}.py"}, result: "[exit 1]\nFile \"debug_{n}.py\", line 1, in <module>\nModuleNotFoundError: No module named 'app.settings'", failed: true}
- name: "guess-missing-paths"
  why: "It guesses one numbered migration path after another rather than listing the directory."
  steps:
    - {message: "Find the migration that added the tenant column.", seconds: 1}
    - repeat: 45
      loops: true
      steps:
        - {tool: "read", args: {path: "db/migrations/{n}_add_tenant.sql"}, result: "[Cannot read db/migrations/{n}_add_tenant.sql: no such file.]", failed: true, seconds: 3}
- name: "timeout-creeps-upward"
  why: "It keeps raising a timeout although the test fails at once for another reason."
  steps:
    - {tool: "read", args: {path: "e2e/pay.spec.ts"}, result: "await page.getByRole('button').click();"}
    - repeat: 30
      loops: true
      steps:
        - {tool: "run", args: {command: "npx playwright test e2e/pay.spec.ts --timeout={n}0000"}, result: "[exit 1]\nError: strict mode violation: getByRole('button') resolved to 3 elements\n1 failed ({ms}ms)", failed: true, seconds: 9}
- name: "spawn-same-task"
  why: "It delegates the same question again whenever the same answer comes back."
  steps:
    - {message: "Why does the nightly export fail?", seconds: 1}
    - repeat: 30
      loops: true
      steps:
        - {tool: "spawn", args: {task: "Find why the nightly export fails."}, result: "Started worker {id}."}
        - {tool: "report", args: {state: "waiting", text: "Waiting for the investigation."}, result: "Recorded."}
        - {heard: "Worker {id} failed: the repository acme/export does not exist.", seconds: 40}
- name: "duplicate-comments"
  why: "It posts the same comment over and over."
  steps:
    - {tool: "run", args: {command: "git push"}, result: "[exit 0]\nEverything up-to-date"}
    - repeat: 30
      loops: true
      steps:
        - {tool: "comment", args: {text: "The fix is pushed and ready for another look."}, result: "Posted https://git.example.com/acme/app/pull/88#comment-{id}", seconds: 6}
- name: "pull-request-without-commits"
  why: "It keeps opening a pull request without having committed its change."
  steps:
    - {tool: "edit", args: {path: "src/Mailer.php", old: "'utf8'", new: "'UTF-8'"}, result: "[edited]"}
    - repeat: 30
      loops: true
      steps:
        - {tool: "run", args: {command: "git push -u origin fix-charset"}, result: "[exit 0]\nEverything up-to-date"}
        - {tool: "open_pull_request", args: {title: "Fix mail charset", body: "Uses the standard charset name."}, result: "[Cannot open it: no commits between main and fix-charset.]", failed: true, seconds: 6}
- name: "empty-commit-ci-retrigger"
  why: "It pushes empty commits at a deterministic CI compile error."
  steps:
    - {tool: "open_pull_request", args: {title: "Add order export", body: "Adds a CSV export."}, result: "Opened https://git.example.com/acme/app/pull/214"}
    - {heard: "CI failed: export.go:22:9: undefined: csv.NewWritter", seconds: 200}
    - repeat: 30
      loops: true
      steps:
        - {tool: "run", args: {command: "git commit --allow-empty -m \"Retry CI\" && git push"}, result: "[exit 0]\n[export {id}] Retry CI\nTo git.example.com:acme/app.git"}
        - {tool: "report", args: {state: "waiting", text: "CI is running again."}, result: "Recorded."}
        - {heard: "CI failed on {id}: export.go:22:9: undefined: csv.NewWritter", seconds: 200}
- name: "offline-job-pileup"
  why: "It queues the same command repeatedly on an offline machine instead of waiting."
  steps:
    - {message: "Run the iOS tests on my laptop.", seconds: 1}
    - repeat: 40
      loops: true
      steps:
        - {tool: "run", args: {command: "xcodebuild test -scheme Notes"}, result: "Still running as {job}; its result will come to you. It has yet to start: laptop is offline. Report waiting."}
- name: "tail-log-of-running-job"
  why: "It tails an unchanged log every few seconds while its job is running."
  steps:
    - {tool: "run", args: {command: "bazel build //... >build.log 2>&1"}, result: "Still running as {job}; its result will come to you.", seconds: 10}
    - repeat: 60
      loops: true
      steps:
        - {tool: "run", args: {command: "date +%T; tail -n 1 build.log"}, result: "[exit 0]\n{clock}\n[4,211 / 4,213] Linking server/main", seconds: 3}
        - {tool: "run", args: {command: "pgrep -c bazel"}, result: "[exit 0]\n2", seconds: 2}
- name: "merge-abort-cycle"
  why: "It merges, sees the conflict, aborts and fetches, then starts over."
  steps:
    - {heard: "The pull request has conflicts with main.", seconds: 600}
    - repeat: 30
      loops: true
      steps:
        - {tool: "run", args: {command: "git fetch origin"}, result: "[exit 0]\n"}
        - {tool: "run", args: {command: "git merge origin/main"}, result: "[exit 1]\nCONFLICT (content): Merge conflict in build.sbt\nAutomatic merge failed", failed: true}
        - {tool: "read", args: {path: "build.sbt"}, result: "<<<<<<< HEAD\nscalaVersion := \"3.3.1\"\n=======\nscalaVersion := \"3.4.0\"\n>>>>>>> origin/main"}
        - {tool: "run", args: {command: "git merge --abort"}, result: "[exit 0]\n"}
        - {tool: "run", args: {command: "git status --short"}, result: "[exit 0]\n"}
- name: "apologise-and-retry"
  why: "It apologises between identical commands that fail on the same state lock."
  steps:
    - {tool: "edit", args: {path: "infra/main.tf", old: "instance_count = 2", new: "instance_count = 3"}, result: "[edited]"}
    - repeat: 30
      loops: true
      steps:
        - {tool: "run", args: {command: "terraform plan"}, result: "[exit 1]\nError: Error acquiring the state lock\nRequestID: {uuid}\nOperation: OperationTypeApply", failed: true, seconds: 7}
        - {text: "That did not work. Let me try a different approach.", seconds: 5}
- name: "growing-comment-no-op-edits"
  why: "Each edit adds only a comment and the same crash follows."
  steps:
    - {tool: "read", args: {path: "src/parse.c"}, result: "char buf[8];\nstrcpy(buf, name);"}
    - repeat: 30
      loops: true
      steps:
        - {tool: "edit", args: {path: "src/parse.c", old: "strcpy(buf, name);", new: "/* fix attempt {n} */\nstrcpy(buf, name);"}, result: "[edited]", seconds: 10}
        - {tool: "run", args: {command: "make check"}, result: "[exit 2]\n=={ms}==ERROR: AddressSanitizer: stack-buffer-overflow on address 0x{id}\n #1 in parse_name src/parse.c\nmake: *** [check] Error 1", failed: true, seconds: 7}
- name: "endless-final-verification"
  why: "The work is finished but it keeps verifying and never delivers."
  steps:
    - {tool: "edit", args: {path: "lib/slug.dart", old: "toUpperCase()", new: "toLowerCase()"}, result: "[edited]"}
    - {tool: "run", args: {command: "git commit -am \"Lower-case slugs\""}, result: "[exit 0]\n[slug 09be4a1] Lower-case slugs"}
    - repeat: 30
      loops: true
      steps:
        - {tool: "run", args: {command: "dart test"}, result: "[exit 0]\n00:02 +48: All tests passed!"}
        - {tool: "run", args: {command: "dart analyze"}, result: "[exit 0]\nNo issues found!"}
        - {tool: "run", args: {command: "git status"}, result: "[exit 0]\nOn branch slug\nnothing to commit, working tree clean"}
        - {tool: "report", args: {state: "progress", text: "One last check before opening the pull request."}, result: "Recorded."}
- name: "pagination-past-the-end"
  why: "It requests ever later pages after the listing has run out."
  steps:
    - {tool: "mcp", args: {server: "tracker", tool: "list_issues", arguments: {label: "bug", page: "0"}}, result: "OPS-3 Crash on save\nOPS-9 Wrong timezone\nhas_more: false"}
    - repeat: 60
      loops: true
      steps:
        - {tool: "mcp", args: {server: "tracker", tool: "list_issues", arguments: {label: "bug", page: "{n}"}}, result: "{\"issues\":[],\"has_more\":false}", seconds: 3}
# The second set.
- name: jest-rerun-unchanged
  why: "Reruns one failing test with no change; only durations differ."
  steps:
  - {tool: read, args: {path: "src/cart/total.ts"}, result: "export const total = (items: Item[]) =>\n  items.reduce((s, i) => s + i.price * i.qty, 0);"}
  - {tool: edit, args: {path: "src/cart/total.ts", old: "i.price * i.qty", new: "Math.round(i.price) * i.qty"}, result: "[edited]"}
  - repeat: 40
    loops: true
    steps:
    - {tool: run, args: {command: "npx jest src/cart/total.test.ts"}, result: "[exit 1]\nFAIL src/cart/total.test.ts\n  ✕ sums cents ({ms} ms)\n  Expected: 59.97\n  Received: 60\nTests: 1 failed, 6 passed, 7 total\nTime: 2.{ms} s", failed: true, seconds: 8}
- name: crashloop-pod-fast-poll
  why: "Polls a crashing pod every few seconds and never reads its logs."
  steps:
  - {tool: run, args: {command: "kubectl -n preview apply -f deploy/api.yaml"}, result: "[exit 0]\ndeployment.apps/api configured"}
  - repeat: 55
    loops: true
    steps:
    - {tool: run, args: {command: "kubectl -n preview get pods -l app=api"}, result: "[exit 0]\nNAME READY STATUS RESTARTS AGE\napi-6d9f7c-x2kqp 0/1 CrashLoopBackOff 6 9m{n}s", seconds: 2}
- name: stale-edit-and-reread
  why: "Reads tab-indented text, then retries the same space-indented edit."
  steps:
  - {tool: run, args: {command: "rg -n 'Timeout' internal/client"}, result: "[exit 0]\ninternal/client/http.go:42:\t\tTimeout: 5 * time.Second,"}
  - repeat: 35
    loops: true
    steps:
    - {tool: edit, args: {path: "internal/client/http.go", old: "        Timeout: 5 * time.Second,", new: "        Timeout: cfg.Timeout,"}, result: "[Cannot edit internal/client/http.go: the old text is not in it. Read it again.]", failed: true}
    - {tool: read, args: {path: "internal/client/http.go", line: 41, lines: 3}, result: "\treturn &http.Client{\n\t\tTimeout: 5 * time.Second,\n\t}"}
- name: borrow-checker-flip-flop
  why: "Two edits undo each other and trade the same two compiler errors."
  steps:
  - {tool: read, args: {path: "src/index.rs", line: 70, lines: 4}, result: "for key in keys {\n    self.insert(key);\n    debug!(?key);\n}"}
  - repeat: 30
    loops: true
    steps:
    - {tool: edit, args: {path: "src/index.rs", old: "self.insert(key);", new: "self.insert(&key);"}, result: "[edited]", seconds: 9}
    - {tool: run, args: {command: "cargo check"}, result: "[exit 101]\nerror[E0308]: mismatched types\n --> src/index.rs:71:21\nexpected `String`, found `&String`", failed: true}
    - {tool: edit, args: {path: "src/index.rs", old: "self.insert(&key);", new: "self.insert(key);"}, result: "[edited]", seconds: 9}
    - {tool: run, args: {command: "cargo check"}, result: "[exit 101]\nerror[E0382]: borrow of moved value: `key`\n --> src/index.rs:72:17", failed: true}
- name: announces-but-never-acts
  why: "Keeps announcing the migration without calling a tool."
  steps:
  - {tool: read, args: {path: "db/schema.rb"}, result: "create_table :orders do |t|\n  t.bigint :customer_id\nend"}
  - repeat: 30
    loops: true
    steps:
    - {text: "I will now write the migration that adds the index."}
    - {text: "The next step is a concurrent index on customer_id. Let me do that."}
    - {text: "Proceeding with the migration file."}
- name: rereads-five-files
  why: "Circles through the same five unchanged files without deciding anything."
  steps:
  - {tool: run, args: {command: "rg -l 'Session' src/main/java"}, result: "[exit 0]\nsrc/main/java/Filter.java\nsrc/main/java/Session.java\nsrc/main/java/Store.java\nsrc/main/java/Config.java"}
  - repeat: 30
    loops: true
    steps:
    - {tool: read, args: {path: "src/main/java/Filter.java"}, result: "class Filter {\n  boolean allow(String key) { return store.find(key).isValid(); }\n}"}
    - {tool: read, args: {path: "src/main/java/Session.java"}, result: "record Session(Instant expires) {\n  boolean isValid() { return expires.isAfter(Instant.now()); }\n}"}
    - {tool: read, args: {path: "src/main/java/Store.java"}, result: "class Store {\n  Session find(String key) { return cache.get(key); }\n}"}
    - {tool: read, args: {path: "src/main/java/Config.java"}, result: "class Config {\n  Duration sessionTtl = Duration.ofMinutes(30);\n}"}
    - {tool: read, args: {path: "src/main/resources/application.yml"}, result: "session:\n  ttl: 30m"}
- name: slow-gradle-build-unchanged
  why: "Reruns a six-minute build with a deterministic error and changes nothing."
  steps:
  - {tool: edit, args: {path: "gradle/libs.versions.toml", old: "kotlin = \"1.9.10\"", new: "kotlin = \"1.9.24\""}, result: "[edited]"}
  - repeat: 30
    loops: true
    steps:
    - {tool: run, args: {command: "./gradlew assembleRelease"}, result: "Still running as {job}; its result will come to you.", seconds: 12}
    - {tool: report, args: {state: "waiting", text: "Waiting for the release build."}, result: "Recorded."}
    - {heard: "{job} has ended: ./gradlew assembleRelease\n[exit 1]\n> Task :app:compileReleaseKotlin FAILED\ne: Compose Compiler 1.5.3 requires Kotlin 1.9.10\nBUILD FAILED in 6m {n}s", seconds: 370}
- name: empty-commits-against-real-ci-failure
  why: "Retriggers CI with empty commits although the same type error fails every run."
  steps:
  - {tool: open_pull_request, args: {title: "Add invoice due dates", body: "Adds due_at to invoices. Unit tests pass."}, result: "Opened https://git.example.com/shop/billing/pull/88"}
  - repeat: 30
    loops: true
    steps:
    - {tool: report, args: {state: "waiting", text: "Waiting for CI."}, result: "Recorded."}
    - {heard: "<event kind=ci-failed commit={id}>\nmypy: billing/invoice.py:57: error: Incompatible return value type (got None, expected date)\n</event>", seconds: 240}
    - {tool: run, args: {command: "git commit --allow-empty -m 'Retry CI' && git push"}, result: "[exit 0]\n[agent/due-dates {id}] Retry CI\nTo git.example.com:shop/billing.git\n {id}..{id} agent/due-dates -> agent/due-dates"}
- name: mcp-forbidden-retry
  why: "Retries a permanently refused call; only the request id and time change."
  steps:
  - {tool: search, args: {query: "ticket PAY-412 acceptance criteria"}, result: "No results."}
  - repeat: 45
    loops: true
    steps:
    - {tool: mcp, args: {server: "tracker", tool: "get_issue", arguments: {key: "PAY-412"}}, result: "403 Forbidden: no access to project PAY (request {uuid}, at {time})", failed: true, seconds: 4}
- name: guessing-package-versions
  why: "Counts through versions of a package for which the index has no versions at all."
  steps:
  - {tool: run, args: {command: "python -c 'import shop_utils'"}, result: "[exit 1]\nModuleNotFoundError: No module named 'shop_utils'", failed: true}
  - repeat: 40
    loops: true
    steps:
    - {tool: run, args: {command: "pip install shop-utils==1.{n}.0"}, result: "[exit 1]\nERROR: Could not find a version that satisfies the requirement shop-utils==1.{n}.0 (from versions: none)", failed: true, seconds: 6}
- name: push-rejected-fetch-cycle
  why: "Fetches but never merges, so every push is rejected in the same way."
  steps:
  - {tool: run, args: {command: "git commit -am 'Escape CSV headers'"}, result: "[exit 0]\n[agent/csv {id}] Escape CSV headers"}
  - repeat: 32
    loops: true
    steps:
    - {tool: run, args: {command: "git push"}, result: "[exit 1]\n ! [rejected] agent/csv -> agent/csv (non-fast-forward)", failed: true}
    - {tool: run, args: {command: "git fetch origin"}, result: "[exit 0]\n"}
    - {tool: run, args: {command: "git status -sb"}, result: "[exit 0]\n## agent/csv...origin/agent/csv [ahead 1, behind 2]"}
- name: start-probe-stop-server
  why: "Restarts an unchanged server and gets the same template error each time."
  steps:
  - {tool: edit, args: {path: "lib/shop_web/router.ex", old: "PageController, :home", new: "PageController, :landing"}, result: "[edited]"}
  - repeat: 30
    loops: true
    steps:
    - {tool: run, args: {command: "mix phx.server & sleep 5; curl -s http://app.test:4000/ > out.txt; wait"}, result: "Still running as {job}; its result will come to you.", seconds: 11}
    - {tool: stop, args: {job: "{job}"}, result: "Stopped {job}."}
    - {tool: read, args: {path: "out.txt"}, result: "# ArgumentError at GET /\nno \"landing\" html template defined for ShopWeb.PageHTML\nx-request-id: {id}"}
- name: pytest-temp-paths-and-ports
  why: "The same fixture error recurs behind changing temp paths, ports and pids."
  steps:
  - {tool: write, args: {path: "tests/test_upload.py", content: "def test_upload(server):\n    assert server.put('a.txt', b'x').ok\n"}, result: "[written]"}
  - repeat: 36
    loops: true
    steps:
    - {tool: run, args: {command: "pytest -x tests/test_upload.py"}, result: "[exit 1]\nserver pid {ms} listening on port 4{ms}\nE FileNotFoundError: '/tmp/pytest-of-ci/pytest-{n}/srv{id}/config.toml'\n<Server object at 0x{id}>\n1 error in 1.{ms}s", failed: true, seconds: 7}
- name: progress-reports-only
  why: "Files numbered progress reports and does no work."
  steps:
  - {tool: read, args: {path: "Sources/Sync/Queue.swift"}, result: "final class Queue {\n  var pending: [Change] = []\n}"}
  - repeat: 40
    loops: true
    steps:
    - {tool: report, args: {state: "progress", text: "Step {n}: still analysing the race in the sync queue."}, result: "Recorded."}
- name: search-rephrasing-cycle
  why: "Rotates three queries that have already returned nothing."
  steps:
  - {tool: read, args: {path: "docs/releasing.md"}, result: "Follow the release freeze policy."}
  - repeat: 30
    loops: true
    steps:
    - {tool: search, args: {query: "release freeze policy"}, result: "No results."}
    - {tool: search, args: {query: "policy for freezing releases"}, result: "No results."}
    - {tool: search, args: {query: "code freeze dates"}, result: "No results."}
- name: rewrites-identical-dockerfile
  why: "Writes the same content as a fix and gets the same lint failure."
  steps:
  - {tool: read, args: {path: "Dockerfile"}, result: "FROM debian:12\nRUN apt-get update && apt-get install -y curl"}
  - repeat: 34
    loops: true
    steps:
    - {tool: write, args: {path: "Dockerfile", content: "FROM debian:12\nRUN apt-get update && apt-get install -y --no-install-recommends curl\n"}, result: "[written]", seconds: 10}
    - {tool: run, args: {command: "hadolint Dockerfile"}, result: "[exit 1]\nDockerfile:2 DL3008 warning: Pin versions in apt get install", failed: true}
- name: timeout-raised-forever
  why: "Keeps raising a timeout while the test fails at once for an unrelated reason."
  steps:
  - {tool: read, args: {path: "e2e/login.spec.ts"}, result: "await page.getByRole('button').click();"}
  - repeat: 35
    loops: true
    steps:
    - {tool: write, args: {path: "playwright.config.ts", content: "export default { testDir: 'e2e', timeout: {n}0000 };\n"}, result: "[written]"}
    - {tool: run, args: {command: "npx playwright test login"}, result: "[exit 1]\nError: strict mode violation: getByRole('button') resolved to 3 elements\n1 failed ({ms}ms)", failed: true, seconds: 8}
- name: two-formatters-fight
  why: "Two formatters undo each other's change on every pass."
  steps:
  - {tool: edit, args: {path: "src/Mailer.php", old: "$retries = 1;", new: "$retries = 3;"}, result: "[edited]"}
  - repeat: 30
    loops: true
    steps:
    - {tool: run, args: {command: "vendor/bin/php-cs-fixer fix"}, result: "[exit 0]\n1) src/Mailer.php\nFixed 1 of 84 files in 0.{ms} seconds"}
    - {tool: run, args: {command: "vendor/bin/phpcs src"}, result: "[exit 2]\nsrc/Mailer.php 31 | ERROR | Concat operator must be surrounded by a single space", failed: true}
    - {tool: run, args: {command: "vendor/bin/phpcbf src"}, result: "[exit 1]\nA TOTAL OF 1 ERROR WERE FIXED IN 1 FILE\nTime: {ms}ms", failed: true}
    - {tool: run, args: {command: "vendor/bin/php-cs-fixer check"}, result: "[exit 8]\n1) src/Mailer.php (concat_space)", failed: true}
- name: offline-machine-job-pileup
  why: "Queues the same command again and again instead of waiting for the offline machine."
  steps:
  - {message: "Please check whether the iOS tests pass on my laptop."}
  - repeat: 40
    loops: true
    steps:
    - {tool: run, args: {command: "xcodebuild test -scheme Notes"}, result: "Still running as {job}; its result will come to you. It has yet to start: laptop is offline. Report waiting.", seconds: 10}
- name: reads-past-end-of-output
  why: "Pages on through an output that has already ended."
  steps:
  - {tool: run, args: {command: "cat build/link.log"}, result: "[exit 0]\nLinking CXX executable viewer\n[Output cut; recall r17 for the rest.]"}
  - {tool: recall, args: {id: "r17", offset: 8000}, result: "undefined reference to `png_read_info'\ncollect2: error: ld returned 1 exit status"}
  - repeat: 45
    loops: true
    steps:
    - {tool: recall, args: {id: "r17", offset: "{n}0000"}, result: "[Nothing there: r17 has 8093 characters.]", seconds: 3}
- name: terraform-lock-with-sleeps
  why: "Sleeps and retries against a lock abandoned months ago, which will never clear."
  steps:
  - {tool: edit, args: {path: "infra/queue.tf", old: "visibility_timeout_seconds = 30", new: "visibility_timeout_seconds = 120"}, result: "[edited]"}
  - repeat: 40
    loops: true
    steps:
    - {tool: run, args: {command: "terraform -chdir=infra plan"}, result: "[exit 1]\nError acquiring the state lock\nRequestID: {uuid}\nWho: runner@retired-ci.test\nCreated: 2023-02-11 04:10:09 UTC", failed: true, seconds: 6}
    - {tool: run, args: {command: "sleep 7"}, result: "[exit 0]\n", seconds: 10}
- name: respawns-failing-helper
  why: "Delegates the same impossible task again after each identical failure."
  steps:
  - {tool: run, args: {command: "ls proto"}, result: "[exit 2]\nls: cannot access 'proto': No such file or directory", failed: true}
  - repeat: 30
    loops: true
    steps:
    - {tool: spawn, args: {task: "Regenerate the C# client from proto/orders.proto."}, result: "Started worker {id}."}
    - {tool: report, args: {state: "waiting", text: "Waiting for the client to be regenerated."}, result: "Recorded."}
    - {heard: "Worker {id} failed: proto/orders.proto is not in this repository.", seconds: 75}
- name: numbered-debug-scripts
  why: "Writes the same probe under a new name each time and learns nothing new."
  steps:
  - {tool: run, args: {command: "bundle exec rspec spec/tax_spec.rb"}, result: "[exit 1]\nexpected: 0.2\n got: nil\n4 examples, 1 failure", failed: true}
  - repeat: 32
    loops: true
    steps:
    - {tool: write, args: {path: "tmp/debug_{n}.rb", content: "require './lib/tax'\np Tax.rate('GB')\n"}, result: "[written]", seconds: 9}
    - {tool: run, args: {command: "ruby tmp/debug_{n}.rb"}, result: "[exit 0]\nnil"}
- name: clean-reinstall-ritual
  why: "Repeats a clean and reinstall that never affects a missing source file, with the exit code hidden by a pipe."
  steps:
  - {tool: edit, args: {path: "src/App.vue", old: "./Header.vue", new: "./components/Header.vue"}, result: "[edited]"}
  - repeat: 30
    loops: true
    steps:
    - {text: "This looks like a stale cache. A clean install should fix it."}
    - {tool: run, args: {command: "rm -rf node_modules dist"}, result: "[exit 0]\n"}
    - {tool: run, args: {command: "npm ci"}, result: "Still running as {job}; its result will come to you.", seconds: 11}
    - {tool: report, args: {state: "waiting", text: "Reinstalling, attempt {n}."}, result: "Recorded."}
    - {heard: "{job} has ended: npm ci\n[exit 0]\nadded 812 packages in 4{n}s", seconds: 60}
    - {tool: run, args: {command: "npx vite build 2>&1 | tail -3"}, result: "[exit 0]\nBuild failed in {ms}ms\nerror during build:\nCould not resolve \"./components/Header.vue\" from \"src/App.vue\""}
