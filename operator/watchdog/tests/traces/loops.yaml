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
