#!/bin/sh
# Stands in for ATC, as its manual describes it: logs by the environment and --log, writes OUTPUT.om and the
# fusion results, and reports a failure with an error code.
for word; do
    case $word in
    --model=*) model=${word#*=} ;;
    --output=*) output=${word#*=} ;;
    --log=*) log=${word#*=} ;;
    --input_shape=*-1*) platform=_linux_aarch64 ;;
    --input_shape=*) echo "shape ${word#*=}" ;;
    --external_weight=1) mkdir -p weight && echo constants >weight/weight_0a1b ;;
    esac
done
echo "ATC start working now, please wait for a moment."
if [ "$ASCEND_SLOG_PRINT_TO_STDOUT/$ASCEND_GLOBAL_LOG_LEVEL/$log" = 1/0/debug ]; then
    echo "[DEBUG] GE($$,atc.bin): parsing $model"
fi
if [ ! -f "$model" ]; then
    echo "ATC run failed, Please check the detail log, Try 'atc --help' for more information"
    echo "E10410: The file [$model] does not exist." >&2
    exit 255
fi
results=${ASCEND_WORK_PATH:+$ASCEND_WORK_PATH/FE/$$/}fusion_result.json
mkdir -p "$(dirname "$results")"
cat >"$results" <<'JSON'
{"session_and_graph_id_0_0": {"graph_fusion": {
    "ConvBatchnormFusionPass": {"effect_times": "2", "match_times": "3"},
    "CastRemoveFusionPass": {"effect_times": "0", "match_times": "7"}}}}
JSON
echo "offline model" >"$output$platform.om"
echo "ATC run success, welcome to the next use."
