# The only statement of the stages: `dvc repro`, `informer run` and the DAGs all run these.
# data/code/STAGE holds a hash of the modules that STAGE imports, so that a change to its code
# reruns it whether the package is a checkout or installed.
vars:
  - informer: PATH="$PATH:.venv/bin" informer

stages:
  snapshot:
    desc: Read the source, cut it at as_of, and put it on a regular grid.
    cmd: ${informer} stage snapshot
    outs:
      - data/snapshot
      - data/code
      - data/expected.json
      # Links to what the stage read, so that it reruns when any of that changes. As deps they
      # would have to exist before its first run. DVC stops at the first that has changed, so new
      # settings mend a link whose source is gone.
      - data/watched/settings: {cache: false, persist: true}
      - data/watched/source: {cache: false, persist: true}
      - data/watched/method: {cache: false, persist: true}
      - data/watched/informer: {cache: false, persist: true}
      - data/watched/pipeline: {cache: false, persist: true}

  validate:
    desc: Check the snapshot with Great Expectations.
    cmd: ${informer} stage validate
    deps: [data/snapshot, data/expected.json, data/code/validate]
    params: [window.pred_len]
    outs: [data/validation]

  normalize:
    desc: Learn each series' mean, deviation and seasonal shape from training rows.
    cmd: ${informer} stage normalize
    deps: [data/snapshot, data/validation/checks.json, data/code/normalize]
    params: [window.pred_len, data.holidays]
    outs: [data/scaler.safetensors]

  window:
    desc: Choose each candidate's look-back, and count its windows.
    cmd: ${informer} stage window
    deps: [data/snapshot, data/scaler.safetensors, data/code/window]
    params: [window, model.preset, candidates]
    outs: [data/windows.json]

  train:
    desc: Fit the candidates and the baselines, and keep the best candidate on validation rows.
    cmd: ${informer} stage train
    deps:
      - data/snapshot
      - data/scaler.safetensors
      - data/windows.json
      - data/code/train
      - data/code/data.json  # the section `data` without secrets, which `params` would store
    params: [window, model, train, candidates]
    outs: [data/models, data/loss.csv]
    meta: {gpu: true}

  evaluate:
    desc: Score them on held-out rows, and log the challenger to MLflow.
    cmd: ${informer} stage evaluate
    deps: [data/snapshot, data/validation, data/models, data/loss.csv, data/code/evaluate]
    params: [gate]
    outs: [data/evaluation]
    metrics: [data/metrics.json]

plots:
  - data/loss.csv: {x: step, y: [train_loss, validation_loss], title: Loss}
  - data/evaluation/by_lead.csv:
      {x: lead, y: [challenger, ridge, seasonal_naive], title: MAE by lead time}
  - data/evaluation/forecast.png
