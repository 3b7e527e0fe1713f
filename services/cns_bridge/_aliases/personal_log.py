from cns_bridge.ledger.personal_log import PersonalLog

__all__ = ["PersonalLog"]
