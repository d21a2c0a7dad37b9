asyncapi: 3.0.0
info:
  title: Pennant
  version: "1"
  description: >-
    Every message is a CloudEvent 1.0 whose type is the message's name. The
    headers and payloads below are the binary mode, which the hub sends on NATS.
    It accepts the structured mode too, and serves the log in it.
defaultContentType: application/json
servers:
  api:
    host: "{address}"
    protocol: https
    description: The hub's API, with the credentials of a kubeconfig.
    variables:
      address: {description: The server of the kubeconfig.}
  bus:
    host: "{address}"
    protocol: nats
    description: The hub's NATS, over TLS. GET /pennant/bus on the API gives its address, its CA and a token.
    variables:
      address: {description: One of the credential's urls.}
channels:
  publish:
    address: pennant.publish.{user}
    description: Changes to the hub's objects. Each carries the token in the header Pennant-Credential.
    servers: [{$ref: "#/servers/bus"}]
    parameters:
      user: &user {description: "The user's name, with all but letters, digits, - and _ percent-encoded."}
    messages: {}
  inbox:
    address: pennant.inbox.{user}.{request}
    description: The answer to a change, on the request's reply subject.
    servers: [{$ref: "#/servers/bus"}]
    parameters:
      user: *user
      request: {description: Tokens of the client's choice.}
    messages: {}
  member:
    address: pennant.member.{cluster}
    description: What one cluster's agent is told. Ask for the token with ?cluster=NAME.
    servers: [{$ref: "#/servers/bus"}]
    parameters:
      cluster: {description: "The cluster's name, with its dots percent-encoded."}
    messages: {}
  log:
    address: /pennant/log
    description: The log, by GET, as one structured CloudEvent a line.
    servers: [{$ref: "#/servers/api"}]
    messages: {}
operations:
  takeChanges:
    action: receive
    channel: {$ref: "#/channels/publish"}
    reply:
      channel: {$ref: "#/channels/inbox"}
  sendMemberStream:
    action: send
    channel: {$ref: "#/channels/member"}
  serveLog:
    action: send
    channel: {$ref: "#/channels/log"}
components:
  messages: {}
  schemas:
    attributes:
      type: object
      required: [ce-specversion, ce-id, ce-source, ce-type]
      properties:
        ce-specversion: {const: "1.0"}
        ce-id: {type: string}
        ce-source: {type: string, description: "In the log, the service that wrote the event."}
        ce-type: {type: string}
        ce-subject: {type: string, description: "The object, placement or cluster that the event concerns."}
        ce-time: {type: string, format: date-time}
        ce-datacontenttype: {const: application/json}
        ce-sequence: {type: string, description: "The event's place in the log, in 20 digits."}
        ce-authtype: {enum: [user, service_account, system], description: The kind of user that ce-authid names.}
        ce-authid: {type: string, description: The user behind a change.}
        ce-release: {type: string, description: The Pennant version that wrote the event.}
        ce-basis: {type: string, description: The last sequence that the writer had folded.}
        ce-basishash: {type: string, description: The running hash at the basis.}
        ce-cause: {type: string, description: The sequence of the event that prompted this one.}
        ce-remaining: {type: string, description: How many events follow in the same atomic commit.}
