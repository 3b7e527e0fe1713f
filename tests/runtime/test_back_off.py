from cns_bridge.runtime.supervisor import restart_delay


def test_the_delay_doubles_up_to_a_ceiling_while_a_service_dies_young():
    delays = [0.0]
    for _ in range(9):
        delays.append(restart_delay(delays[-1], uptime=0.5))
    assert delays[1:] == [0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 5.0, 5.0]


def test_a_long_life_resets_the_delay():
    assert restart_delay(5.0, uptime=3600) == 0.05
