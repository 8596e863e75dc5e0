-- What counts.sql and full.sql begin with. systems.py fills in the names after a dollar sign.

SET 'parallelism.default' = '$workers';
SET 'pipeline.object-reuse' = 'true';
SET 'table.exec.mini-batch.enabled' = '$mini_batch';
SET 'table.exec.mini-batch.allow-latency' = '5 s';
SET 'table.exec.mini-batch.size' = '1000000';
SET 'table.optimizer.agg-phase-strategy' = 'AUTO';
SET 'execution.buffer-timeout.interval' = '$buffer_timeout_ms ms';
SET 'state.backend.type' = 'hashmap';
SET 'execution.checkpointing.interval' = '60 s';
SET 'execution.checkpointing.dir' = '$folder_uri/checkpoints';
SET 'restart-strategy.type' = 'none';
SET 'rest.bind-address' = '127.0.0.1';
SET 'jobmanager.bind-host' = '127.0.0.1';
SET 'taskmanager.bind-host' = '127.0.0.1';

CREATE TABLE interactions (`user` STRING NOT NULL, item STRING NOT NULL, clicked BOOLEAN) WITH (
    'connector' = 'kafka',
    'topic' = '$topic',
    'properties.bootstrap.servers' = '$kafka_servers',
    'properties.group.id' = '$group',
    'properties.max.poll.records' = '10000',
    'properties.enable.metrics.push' = 'false',
    'scan.startup.mode' = 'earliest-offset',
    'scan.bounded.mode' = '$bounded',
    'format' = 'json'
);

CREATE TABLE user_counts (
    user_id STRING PRIMARY KEY NOT ENFORCED, events BIGINT, positives BIGINT
) WITH ('table-name' = 'user_counts', $sink);

CREATE TABLE item_counts (
    item_id STRING PRIMARY KEY NOT ENFORCED, events BIGINT, positives BIGINT
) WITH ('table-name' = 'item_counts', $sink);
