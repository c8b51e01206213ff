"""The arithmetic of the likelihood-ratio detector, for one channel. docs/anomalies.md explains it.

Three kinds of integer array hold the state: a `cell` for each member, the `cluster` that all members
of a channel share, and `work`, which carries one reading from stage to stage. Gains are in 256ths.
Readings stay within 2**25, and whatever is multiplied by a gain within _BIG, so nothing overflows.
The host compiles this module to machine code, so it must keep to `motequant.machine.language`.
"""

from mote.viper import const, micropython, ptr32

SPIKE = const(1)
STEP = const(2)
STUCK = const(3)
DRIFT = const(4)

_BIG = const(1 << 21)
_FAR = const(1 << 26)  # a reading beyond this stands for none
_COMMISSIONING = const(16)  # readings before the first verdict
_STILL = const(16)  # below this gain, a member keeps a fixed distance from its neighbours
_NOMINAL = const(206)  # THRESHOLD >> 14 for 1% of false alarms under Gaussian noise
_WHOLE = const(65536)  # a gain of one, as the cell keeps it
_GOLDEN_STEP = const(40503)  # 65536 over the golden ratio, which spreads the dither most evenly
_REACH = const(120)  # a witness is kept this near the median, in 32nds of the noise: three deviations
_ALONE = const(160)  # the share of witnesses taken to move when there is none: a repeat is weak evidence
_QUORUM = const(3)  # witnesses that can outvote a liar
_APART = const(512)  # in 256ths of the reach
_LEAP_SHARE = const(320)  # gain over this is how much of a shared leap counts as noise
_ALARMING = const(256)  # a score above this is an alarm
_CLEAR = const(320)  # and above this, a suspected offset
_CLEAR_ALONE = const(512)  # the same without a quorum
_NEAR_MISS = const(384)  # a spike below this may have been noise
_HIGHEST_THRESHOLD = const(15 << 20)  # however many near misses there are
_SETTLED = const(16)  # readings after which an offset's estimate is trusted
_LONG_RUN = const(8 << 8)  # a leap after eight repeats is a stuck sensor coming back
_LEAST_RUN = const(3 << 8)  # so many repeats are never a fault
_SLOWER = const(-35)  # the push on the tracking gain when residuals alternate in sign
_FASTER = const(29)  # and when they agree. It is smaller, to lean towards a fixed baseline
_BURST_READINGS = const(12)  # how many the fast mean of the noise remembers
_BURST_SHARE = const(13)  # in 16ths: how much of that mean counts as noise
_NOISE_READINGS = const(256)  # how many the slow mean remembers
_SETTLING_UNTIL = const(640)  # from _NOISE_READINGS to here, a steady member's gain is pushed down
_STEADY = const(40 << 8)  # a tracking gain below this is a steady member's
_SHORT_MEMORY = const(6)  # drift is summed over two to the power of these many readings
_LONG_MEMORY = const(11)
_DRIFT_FLOOR = const(26)  # added to the gain, so that a still member's drift must outgrow three noise sizes
_RUN_MULTIPLE = const(12)  # of its usual run, which a stuck member must also exceed
_TAIL_SHARE = const(96)  # added to the gain, and in 128ths: the alarms that one near miss stands for
_CHANGED = const(2)  # in HEARD
_NO_SCORE = const(-1 << 8)
_ALERT = const(1024)  # strikes that open an alert
_STRIKE = const(64)  # for a spike or a step, so 16 in a row
_PARDON = const(5)  # strikes that a sound reading takes back

# A cell. The words before SEEN are in the channel's unit.
LAST = const(0)  # the previous reading
_ACCEPTED = const(1)  # the sum of the offsets that turned out to be real
_OFFSET = const(2)  # the offset under suspicion, which learning does not see
_WANDER = const(3)  # how far the baseline has moved since that offset appeared
_UNDO = const(4)  # recently accepted offsets, so that a way back is not taken for a new step
_LEVEL = const(5)
_TREND = const(6)
_NOISE = const(7)  # 16 times the slow mean of the residual's size
_BURST = const(8)  # its fast mean
_RESOLUTION = const(9)
_LAST_SPATIAL = const(10)
_LAST_TEMPORAL = const(11)
_CROWD = const(12)  # for each time scale, how far neighbours have drifted the same way
_TRAVEL = const(14)  # for each time scale, how far the level has moved
SEEN = const(16)
_GAP = const(17)  # epochs missed since the last reading
_TRACKING = const(18)  # 256 times the gain with which usual differences are followed
_FOLLOWING = const(19)  # 256 times the gain with which the level is
_BLEND = const(20)  # 256 times the share of the temporal residual
_HELD = const(21)  # readings since the offset appeared, up to 32
_CREDIT = const(22)  # how long it may be held; a restless member spends this fast
_RUN = const(23)  # evidence that the value is stuck, in 256ths of a reading
_USUAL_RUN = const(24)
_STRIKES = const(25)
KIND = const(26)  # of the open alert
PAIRS = const(27)  # then, for each neighbour: its place in the cluster, the usual difference, its spread

# A cluster: a header, then a place for each member. A place's first words are in the channel's unit.
THRESHOLD = const(0)  # in 2**-20 of the residual's mean size
FLOOR = const(1)
RATE = const(2)  # of false alarms, in 65536ths
_DITHER = const(3)  # 16 bits added before a shift, so that small changes are not rounded away
HEADER = const(4)
# A place's first word is the reading, less every known offset.
_DRIFT = const(1)  # for each time scale, the movement against the neighbours
HEARD = const(3)  # 0, 1 for a repeated value or 2 for a new one
_CATCH_UP = const(4)  # extra gain for a newcomer, or after a silence
PLACE = const(5)

# Work.
_SPATIAL = const(0)
_TEMPORAL = const(1)
_WITNESSES = const(2)
_MOVING = const(3)  # the share of witnesses whose value changed
_SCALE = const(4)
_LIMIT = const(5)
_RESIDUAL = const(6)
_SCORE = const(7)
_ALARM = const(8)
_BELOW = const(9)  # -1 if the reading is lower than expected
_MOVED = const(10)
SORTED = const(11)  # then each witness's residual and weight, in order


@micropython.viper
def _clip(value: int, limit: int) -> int:
    if value > limit:
        return limit
    return value if value + limit > 0 else 0 - limit


@micropython.viper
def _ratio(size: int, limit: int) -> int:
    """|size| / limit, in 256ths."""
    if size < 0:
        size = 0 - size
    size = (size << 8) // (limit + 1) if size < _BIG else size // ((limit >> 8) + 1)
    return size if size < 65535 else 65535


@micropython.viper
def show(cell: ptr32, cluster: ptr32, member: int, reading: int) -> None:
    """An epoch's first pass: put a member's reading, less known offsets, where its neighbours look."""
    place = HEADER + PLACE * member
    if not member:
        cluster[_DITHER] = (cluster[_DITHER] + _GOLDEN_STEP) & 65535
    if reading > _FAR:  # it was not heard
        cluster[place + HEARD] = 0
        if cell[SEEN] and cell[_GAP] < 255:
            cell[_GAP] += 1
        return
    change = reading - cell[LAST]
    if change < 0:
        change = 0 - change
    if not cell[SEEN]:
        cell[_LEVEL] = reading
        cell[_TRACKING] = _WHOLE >> 3
        cell[_FOLLOWING] = _WHOLE >> 1
        cell[_BLEND] = _WHOLE >> 2
    elif change and (change < cell[_RESOLUTION] or not cell[_RESOLUTION]):
        cell[_RESOLUTION] = change
    cell[LAST] = reading
    cluster[place + HEARD] = _CHANGED if change else 1
    cluster[place] = reading - cell[_ACCEPTED] - cell[_OFFSET]


@micropython.viper
def _consult(cell: ptr32, cluster: ptr32, place: int, work: ptr32) -> None:
    """The spatial residual: the neighbours' weighted mean, each kept close to their weighted median."""
    scale = cell[_NOISE] >> 4
    if scale < cell[_BURST] * _BURST_SHARE >> 4:
        scale = cell[_BURST] * _BURST_SHARE >> 4
    if scale < cell[_RESOLUTION] >> 1:
        scale = cell[_RESOLUTION] >> 1
    work[_SCALE] = scale if scale < _BIG else _BIG
    unit = (scale >> 5) + 1
    value = cluster[place]
    side = 1 if cluster[place + _DRIFT] > 0 else -1
    long_side = 1 if cluster[place + _DRIFT + 1] > 0 else -1
    end = SORTED
    total = moving = crowd = long_crowd = 0
    pair = PAIRS
    while cell[pair]:
        other = cell[pair]
        heard = cluster[other + HEARD]
        if heard and cell[pair + 2]:
            error = value - cluster[other] - cell[pair + 1]
            spread = cell[pair + 2] // unit + 8
            weight = (1 << 20) // (spread * spread) if spread < 1024 else 1
            at = end
            while at > SORTED and work[at - 2] > error:
                work[at] = work[at - 2]
                work[at + 1] = work[at - 1]
                at -= 2
            work[at] = error
            work[at + 1] = weight
            end += 2
            total += weight
            moving += heard - 1
            drift = cluster[other + _DRIFT] * side
            if drift > 0:
                crowd += drift
            drift = cluster[other + _DRIFT + 1] * long_side
            if drift > 0:
                long_crowd += drift
        pair += 3
    count = (end - SORTED) >> 1
    work[_WITNESSES] = count
    work[_MOVING] = _ALONE
    elapsed = cell[_GAP] + 1 if cell[_GAP] < 8 else 8
    work[_SPATIAL] = work[_TEMPORAL] = value - cell[_LEVEL] - cell[_TREND] * elapsed
    if not count:
        return
    work[_MOVING] = (moving << 8) // count
    cell[_CROWD] += (crowd // count - cell[_CROWD]) >> 2
    cell[_CROWD + 1] += (long_crowd // count - cell[_CROWD + 1]) >> 2
    at = SORTED
    weight = work[at + 1]
    while weight * 2 < total:
        at += 2
        weight += work[at + 1]
    median = work[at]
    pull = 0
    reach = unit * _REACH
    # One witness outweighs the others, as an old one does newcomers, and most of them are far from it.
    if work[at + 1] * 2 > total and int(_ratio(median - work[SORTED + (count >> 1 << 1)], reach)) > _APART:
        work[_WITNESSES] = count if count < _QUORUM else _QUORUM - 1
    while end > SORTED:
        end -= 2
        error = work[end] - median
        if error > reach:
            error = reach
        elif error + reach < 0:
            error = 0 - reach
        pull += (error + (unit >> 1)) // unit * work[end + 1]
    work[_SPATIAL] = median + ((pull * 4 + (total >> 1)) // total * unit >> 2)


@micropython.viper
def _test(cell: ptr32, cluster: ptr32, work: ptr32) -> bool:
    """Blend the two residuals, and weigh the result against what a sound sensor would give."""
    spatial = work[_SPATIAL]
    temporal = work[_TEMPORAL]
    gain = cell[_TRACKING] >> 8
    scale = work[_SCALE]
    scale += (scale >> 4) * ((cell[_GAP] * gain * 5 >> 8) + 64 // (cell[SEEN] + 1))
    dispute = int(_clip(temporal - spatial, _BIG))
    residual = spatial + (dispute * (cell[_BLEND] >> 8) >> 8)
    if dispute < 0:
        dispute = 0 - dispute
    if dispute > scale * 6 and cell[_BLEND] > 2 * cell[_TRACKING]:
        residual = spatial  # the past is no guide after a leap that the neighbours made too
    if work[_WITNESSES] < _QUORUM and dispute > scale * 2:
        # Too few to outvote a liar, so the reading must surprise both its neighbours and its past.
        residual = temporal if ((temporal - spatial) ^ spatial) < 0 else spatial
        if (temporal ^ spatial) < 0:
            residual = 0
    # When the neighbours leap together something real is happening, and no two members feel it alike.
    dispute = dispute * gain // _LEAP_SHARE
    if scale < dispute:
        scale = dispute
    work[_LIMIT] = limit = ((scale if scale < _BIG else _BIG) * (cluster[THRESHOLD] >> 14) >> 6) + 1
    work[_RESIDUAL] = residual
    work[_ALARM] = SPIKE
    residual += cell[_OFFSET]
    work[_BELOW] = residual >> 31
    work[_SCORE] = score = int(_ratio(residual, limit))
    return cell[SEEN] >= _COMMISSIONING and (score > _ALARMING or cell[_OFFSET] != 0)


def _hold(cell: ptr32, cluster: ptr32, place: int, work: ptr32) -> None:
    """Choose the likeliest of no offset, the suspected one and a new one, and hide it from learning.

    Few readings come here, so it is not viper, which is four times the size of bytecode.
    """
    limit = work[_LIMIT]
    residual = work[_RESIDUAL]
    score = work[_SCORE]
    before = offset = cell[_OFFSET]
    whole = residual + offset
    misfit = abs(residual)
    held = cell[_HELD]
    # A settled offset survives one reading that happens to fall nearer to none.
    fits = misfit < abs(whole) or (held >= _SETTLED >> 1 and misfit < limit + (limit >> 1))
    if fits and abs(offset) > limit - (limit >> 2) and misfit < _BIG:
        work[_ALARM] = STEP
        cell[_HELD] = held = min(held + 1, 2 * _SETTLED)
        if _is_explained(cell, cluster, place, work):
            before = offset = 0
        elif cell[_TRACKING] < 2 * _STILL << 8:
            offset += residual // (held + 1)
    elif score > (_CLEAR if work[_WITNESSES] >= _QUORUM else _CLEAR_ALONE):
        offset = _clip(whole, _FAR)
        cell[_HELD] = cell[_WANDER] = 0
        back = cluster[place + _DRIFT] + cell[_UNDO]
        is_recovery = cell[_RUN] > _LONG_RUN or ((back ^ whole) < 0 and abs(back) * 3 > abs(whole))
        height = min(score >> 6, 512)
        cell[_CREDIT] = 0 if is_recovery else height * height * height
    else:
        offset = 0
    cell[_OFFSET] = offset
    before -= offset
    cluster[place] += before
    work[_SPATIAL] += before
    work[_TEMPORAL] += before
    work[_RESIDUAL] = limit if offset and not cell[_HELD] else residual + before


def _is_explained(cell: ptr32, cluster: ptr32, place: int, work: ptr32) -> bool:
    """Accept the suspected offset once honest wandering could have come as far."""
    gain = cell[_TRACKING] >> 8
    offset = cell[_OFFSET]
    limit = work[_LIMIT]
    is_recovery = not cell[_CREDIT]
    if gain > _STILL:
        cell[_CREDIT] -= (gain - _STILL) * (gain - _STILL) >> 5
    if cell[_HELD] > _SETTLED:
        gain += 8  # the estimate of the offset has settled, so its movement counts too
    elif abs(work[_SPATIAL]) > 2 * limit:
        gain = 256  # a step is abrupt, and this is still moving
    cell[_WANDER] += _clip(work[_SPATIAL], _BIG) * gain >> 8
    if cell[_CREDIT] > 0 and abs(cell[_WANDER]) * 4 < abs(offset) + limit:
        return False
    cell[_ACCEPTED] = _clip(cell[_ACCEPTED] + offset, _FAR)
    cell[_UNDO] = _clip(cell[_UNDO] + offset, _FAR)
    if is_recovery:
        cell[_UNDO] = cluster[place + _DRIFT] = 0
    cluster[place + _DRIFT + 1] = _clip(cluster[place + _DRIFT + 1] + offset, _FAR)
    if abs(work[_RESIDUAL]) <= limit:
        work[_SCORE] = min(work[_SCORE], _ALARMING)
    return True


@micropython.viper
def _learn(cell: ptr32, cluster: ptr32, place: int, work: ptr32) -> None:
    """Update the noise, the gains and the level."""
    seen = cell[SEEN]
    limit = work[_LIMIT]
    dither = cluster[_DITHER] >> 8
    spatial = work[_SPATIAL]
    temporal = work[_TEMPORAL]
    size = work[_RESIDUAL]
    if size < 0:
        size = 0 - size
    if seen >= _COMMISSIONING and size > limit:
        size = limit
    if size > _BIG:
        size = _BIG
    if seen:
        if size != limit or cell[_TRACKING] > _STILL << 8:  # alarms must not excuse a steady member
            span = seen if seen < _BURST_READINGS else _BURST_READINGS
            cell[_BURST] += (size - cell[_BURST] + (_BURST_READINGS >> 1)) // span
        noise = cell[_NOISE]
        if seen >= _COMMISSIONING and size > (noise * 3 >> 4) + cell[_RESOLUTION]:
            size = (noise * 3 >> 4) + cell[_RESOLUTION]
        span = seen if seen < _NOISE_READINGS else _NOISE_READINGS
        noise += (size * 16 - noise + (dither * span >> 8)) // span
        cell[_NOISE] = noise if noise >> 7 < cell[_BURST] else cell[_BURST] << 7
    if not cell[_OFFSET] or cell[_HELD] > _SETTLED:
        # A gain is right when successive residuals agree in sign no more often than chance.
        pace = _WHOLE >> 6 if seen >= 60 else _WHOLE // (seen + 4)
        gain = cell[_FOLLOWING] + (0 - pace if (temporal ^ cell[_LAST_TEMPORAL]) < 0 else pace)
        cell[_FOLLOWING] = _WHOLE >> 4 if gain < _WHOLE >> 4 else gain if gain < _WHOLE else _WHOLE
        if work[_WITNESSES]:
            gain = cell[_TRACKING]
            push = _SLOWER if (spatial ^ cell[_LAST_SPATIAL]) < 0 else _FASTER
            if gain < _STEADY and seen > _NOISE_READINGS and seen < _SETTLING_UNTIL:
                push -= 6  # commissioning has found this member steady, so settle soon
            gain += ((gain >> 6) + 32) * (pace >> 5) * push >> 10
            cell[_TRACKING] = _WHOLE >> 8 if gain < _WHOLE >> 8 else gain if gain < _WHOLE else _WHOLE
            gain = cell[_BLEND] + ((pace if (work[_RESIDUAL] ^ (temporal - spatial)) < 0 else 0 - pace) >> 1)
            cell[_BLEND] = 0 if gain < 0 else gain if gain < _WHOLE else _WHOLE
            cell[_LAST_SPATIAL] = spatial
        cell[_LAST_TEMPORAL] = temporal
    level = cluster[place]
    if limit > _BIG:
        limit = _BIG
    if temporal < limit * 2 and temporal + limit * 2 > 0:
        followed = (temporal * (cell[_FOLLOWING] >> 8) + dither) >> 8
        level += followed - temporal
        cell[_TREND] += (followed // (cell[_GAP] + 1) + (dither >> 4)) >> 4
    else:
        cell[_TREND] >>= 1
    work[_MOVED] = level - cell[_LEVEL]
    cell[_LEVEL] = level


@micropython.viper
def _test_drift(cell: ptr32, cluster: ptr32, place: int, work: ptr32) -> None:
    """Sum what tracking absorbs, over 64 readings and over 2,048, where it can no longer hide."""
    witnesses = work[_WITNESSES]
    if not witnesses or cell[SEEN] < 4 * _COMMISSIONING:
        return
    gain = cell[_TRACKING] >> 8
    dither = cluster[_DITHER]
    absorbed = (int(_clip(work[_SPATIAL], _BIG)) * gain + (dither >> 8)) >> 8
    cell[_UNDO] -= (cell[_UNDO] + (dither >> 8)) >> 8
    floor = ((cell[_NOISE] >> 4) * (gain + _DRIFT_FLOOR) >> 3) + (cell[_RESOLUTION] << 2)
    # A few witnesses who all wander cannot tell who has left.
    doubt = (cluster[THRESHOLD] >> 14) * (256 + gain * 16 // (witnesses * witnesses)) // _NOMINAL
    span = 0
    while span < 2:
        memory = _LONG_MEMORY if span else _SHORT_MEMORY
        rounding = dither >> (16 - memory)
        drift = cluster[place + _DRIFT + span]
        drift += absorbed - ((drift + rounding) >> memory)
        travel = cell[_TRAVEL + span]
        travel += work[_MOVED] - ((travel + rounding) >> memory)
        if drift > _FAR or drift + _FAR < 0:
            drift -= drift >> 4
        cluster[place + _DRIFT + span] = drift
        cell[_TRAVEL + span] = travel
        limit = cell[_CROWD + span] * 8
        if span:
            # Over hours, restless members part in proportion to the movement that they share.
            limit += ((travel - drift if travel > drift else drift - travel) >> 8) * gain * 3
        if limit < floor:
            limit = floor
        if drift < 0:
            drift = 0 - drift
        if drift > limit and (cluster[place + HEARD] == _CHANGED or work[_MOVING] > 64):
            score = (int(_ratio(drift, limit)) << 8) // doubt
            if score > _ALARMING and work[_SCORE] <= _ALARMING:
                work[_SCORE] = score
                work[_ALARM] = DRIFT
        span += 1


@micropython.viper
def _test_stuck(cell: ptr32, cluster: ptr32, place: int, work: ptr32) -> None:
    """A repeated value is evidence only while most of the neighbours' values change."""
    run = cell[_RUN]
    limit = (_LEAST_RUN + cell[_USUAL_RUN] * _RUN_MULTIPLE) * (cluster[THRESHOLD] >> 14) // _NOMINAL
    seen = cell[SEEN]
    if cluster[place + HEARD] == _CHANGED:
        usual = cell[_USUAL_RUN]
        usual += ((run if run < limit else limit) - usual + 32) // (seen + 1 if seen < 64 else 64)
        cell[_USUAL_RUN] = usual if usual < 1 << 16 else 1 << 16
        cell[_RUN] = 0
        return
    if run < _BIG and work[_MOVING] > 128:
        cell[_RUN] = run = run + work[_MOVING] * 2 - 256
    if run > limit and seen >= 2 * _COMMISSIONING:
        work[_SCORE] = _ALARMING + 1 + ((run - limit) << 8) // limit
        work[_ALARM] = STUCK


@micropython.viper
def _conclude(cell: ptr32, cluster: ptr32, place: int, work: ptr32) -> int:
    """Steer the threshold, count strikes, and pack the verdict."""
    seen = cell[SEEN]
    gain = cell[_TRACKING] >> 8
    cluster[place + _CATCH_UP] = (cell[_GAP] * gain * gain >> 9) + 256 // (seen + 1)
    cell[_GAP] = 0
    cell[SEEN] = seen + 1 if seen < 1024 else seen
    if seen < _COMMISSIONING:
        return _NO_SCORE
    score = work[_SCORE]
    alarm = work[_ALARM] if score > _ALARMING else 0
    if not cell[KIND]:
        # Only near misses count, so that plain faults cannot raise the threshold. A restless member
        # has heavier tails, so each of its near misses stands for more alarms.
        notch = cluster[THRESHOLD] >> 7
        threshold = cluster[THRESHOLD] - (notch * cluster[RATE] >> 16)
        if alarm == SPIKE and score < _NEAR_MISS and threshold < _HIGHEST_THRESHOLD:
            threshold += (gain + _TAIL_SHARE) * notch >> 7
        cluster[THRESHOLD] = threshold if threshold > cluster[FLOOR] else cluster[FLOOR]
    # Stuck values and drift come in long runs even when they are innocent, so they count for half.
    strike = _STRIKE if alarm < STUCK else _STRIKE >> 1
    strikes = cell[_STRIKES] + (strike if alarm else 0 - _PARDON - (cluster[RATE] >> 9))
    if strikes <= 0:
        cell[KIND] = strikes = 0
    elif strikes >= _ALERT and (alarm > SPIKE or not cell[KIND]):
        cell[KIND] = alarm
    cell[_STRIKES] = strikes if strikes < _ALERT else _ALERT
    return ((score if score < 65535 else 65535) << 8) | (work[_BELOW] & 128) | (cell[KIND] << 4) | alarm


@micropython.viper
def judge(cell: object, cluster: object, member: int, work: object) -> int:
    """The second pass. Returns score << 8 | is below << 7 | alert << 4 | alarm, with -1 for no score."""
    place = HEADER + PLACE * member
    if not ptr32(cluster)[place + HEARD]:
        return _NO_SCORE | (ptr32(cell)[KIND] << 4)
    _consult(cell, cluster, place, work)
    if _test(cell, cluster, work):
        _hold(cell, cluster, place, work)
    _learn(cell, cluster, place, work)
    _test_drift(cell, cluster, place, work)
    _test_stuck(cell, cluster, place, work)
    return int(_conclude(cell, cluster, place, work))


@micropython.viper
def learn_pairs(cell: ptr32, cluster: ptr32, member: int) -> None:
    """The third pass, once faults are hidden: follow each usual difference, and its spread."""
    place = HEADER + PLACE * member
    if not cluster[place + HEARD]:
        return
    value = cluster[place]
    own_gain = (cell[_TRACKING] >> 8) + cluster[place + _CATCH_UP]
    dither = cluster[_DITHER] >> 8
    pair = PAIRS
    while cell[pair]:
        other = cell[pair]
        if cluster[other + HEARD]:
            error = value - cluster[other] - cell[pair + 1]
            spread = cell[pair + 2]
            if not spread or error > _BIG or error + _BIG < 0:
                cell[pair + 1] += error
                cell[pair + 2] = (cell[_NOISE] >> 2) + 1  # a stranger has yet to earn its weight
            else:
                gain = own_gain + cluster[other + _CATCH_UP]
                cell[pair + 1] += (error * gain + dither) >> 8 if gain < 256 else error
                if error < 0:
                    error = 0 - error
                cell[pair + 2] = spread + ((error + 1 - spread + (dither >> 3)) >> 5)
        pair += 3
