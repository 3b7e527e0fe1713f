from cns_bridge.guardian.context.compaction import (
    CaptureRecord,
    CompactionGuardian,
    CompactionState,
    extract_recent_insights,
)

__all__ = ["CaptureRecord", "CompactionGuardian", "CompactionState", "extract_recent_insights"]
