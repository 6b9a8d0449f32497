# One entry of a Router's spec.sources.
name: alerts
webhook:
  secretRef: {name: alerts}   # its key token
  when: body.status == 'firing'
  key: [body.groupKey, "body.alerts[0].startsAt"]
  text: body.alerts
  task: Find out why this alert fires. If the cause is in the code, open a pull request.
  repositories: [acme/shop]
  replyTo: {issue: "acme/shop#1"}
