
#define ${NAME}_COLUMNS $column_count
#define ${NAME}_NORMAL_CLASS ($normal) /* -1 if there is none */

static const char *const ${name}_columns[] = {
$columns
};
static const char *const ${name}_classes[] = {
$classes
};

/* Each input follows the segments from `first` to before `stop`. */
static const struct { uint32_t column, first, stop; int8_t missing; } ${name}_inputs[] = {
$inputs
};
static const struct { int32_t start; int8_t level; uint8_t shift; uint16_t slope; } ${name}_segments[] = {
$segments
};

/* From a record, one float a column, to the network's input tensor. An empty cell is NaN. A text cell is
 * the first three bytes, big-endian, of the SHA-256 of its UTF-8, trimmed and with ASCII in lower case. */
static inline void ${name}_encode(const float *record, int8_t *inputs) {
    for (int input = 0; input < ${NAME}_INPUTS; input++) {
        uint32_t bits, at = ${name}_inputs[input].first;
        memcpy(&bits, &record[${name}_inputs[input].column], sizeof bits);
        int32_t size = (int32_t)(bits & 0x7FFFFFFFu);
        int32_t key = bits >> 31 ? -size : size; /* sorts as the floats do */
        while (at + 1 < ${name}_inputs[input].stop && key >= ${name}_segments[at + 1].start) at++;
        int32_t level = ${name}_segments[at].level;
        if (key > ${name}_segments[at].start) {
            uint32_t along = (uint32_t)key - (uint32_t)${name}_segments[at].start;
            level += (int32_t)((along >> ${name}_segments[at].shift) * ${name}_segments[at].slope >> 16);
        }
        inputs[input] = size > 0x7F800000 ? ${name}_inputs[input].missing : (int8_t)level;
    }
}

/* The index of the class that the output tensor favours: the first of the highest. */
static inline int ${name}_verdict(const int8_t *scores) {
    int best = 0;
    for (int other = 1; other < ${NAME}_OUTPUTS; other++) {
        if (scores[other] > scores[best]) best = other;
    }
    return best;
}
