"""The name of every payload that the bus and its services send, as `body.schema` has it."""

# A packet tells these three by itself, so they are defined below this layer.
from cns_bridge.protocol.names import BOUNCE_SCHEMA as BOUNCE_SCHEMA
from cns_bridge.protocol.names import LOOSE_SCHEMA as LOOSE_SCHEMA
from cns_bridge.protocol.names import RECEIPT_SCHEMA as RECEIPT_SCHEMA

# The bus
STATE_SCHEMA = "cns/state/v1"
REPLAY_SCHEMA = "cns/replay/v1"
SIGHTING_SCHEMA = "cns/sighting/v1"
PRESENCE_SCHEMA = "cns/presence/v1"
RIVALS_SCHEMA = "cns/rivals/v1"
DISK_SCHEMA = "cns/disk/v1"

# Jobs
JOBS_SCHEMA = "cns/jobs/v1"

# Topics
SUBSCRIBE_SCHEMA = "cns/subscribe/v1"
UNSUBSCRIBE_SCHEMA = "cns/unsubscribe/v1"
LAST_SCHEMA = "cns/last/v1"
TOPICS_SCHEMA = "cns/topics/v1"
CATCH_UP_SCHEMA = "cns/catch-up/v1"

# Reflexes
REFLEX_SCHEMA = "cns/reflex/v1"
MATCH_SCHEMA = "cns/match/v1"
LOOKUP_SCHEMA = "cns/reflex-lookup/v1"
PROPOSAL_SCHEMA = "cns/reflex-proposal/v1"
TEACH_SCHEMA = "cns/reflex-teach/v1"
REFLEX_FORGET_SCHEMA = "cns/reflex-forget/v1"
REFLEX_UNDO_SCHEMA = "cns/reflex-undo/v1"
VERDICT_SCHEMA = "cns/reflex-verdict/v1"

# Actions
PULSE_SCHEMA = "cns/pulse/v1"
RESET_SCHEMA = "cns/reset/v1"
ACTION_SCHEMA = "cns/action/v1"
TELEMETRY_SCHEMA = "cns/telemetry/v1"
TENSION_SCHEMA = "cns/tension/v1"
CONFIRM_SCHEMA = "cns/confirm/v1"
CONFIRMATIONS_SCHEMA = "cns/confirmations/v1"
WAITING_SCHEMA = "cns/waiting/v1"
MQTT_PUBLISH_SCHEMA = "cns/mqtt-publish/v1"
CROSSING_SCHEMA = "cns/crossing/v1"
TRIGGERS_SCHEMA = "cns/triggers/v1"
DEAF_SCHEMA = "cns/deaf-trigger/v1"

# Questions
QUESTION_SCHEMA = "cns/question/v1"
ANSWER_SCHEMA = "cns/answer/v1"
QUESTIONS_SCHEMA = "cns/questions/v1"
SETTLE_SCHEMA = "cns/settle/v1"
PASSED_SCHEMA = "cns/passed/v1"
NOTICE_SCHEMA = "cns/escalation/v1"

# The ledger
DECISION_SCHEMA = "cns/decision/v1"
EDGE_SCHEMA = "cns/edge/v1"
RECORDED_SCHEMA = "cns/recorded/v1"
TRACE_SCHEMA = "cns/trace/v1"
ERASE_SCHEMA = "cns/erase/v1"

# Memory and mood
CONTEXT_SCHEMA = "cns/context/v1"
CAPTURE_SCHEMA = "cns/capture/v1"
REMEMBER_SCHEMA = "cns/remember/v1"
RECALL_SCHEMA = "cns/recall/v1"
FORGET_SCHEMA = "cns/forget/v1"
MEMORY_SCHEMAS = CONTEXT_SCHEMA, CAPTURE_SCHEMA, REMEMBER_SCHEMA, RECALL_SCHEMA, FORGET_SCHEMA
ALERT_SCHEMA = "cns/context-alert/v1"
MOOD_SCHEMA = "cns/mood/v1"
RING_SCHEMA = "cns/ring/v1"
