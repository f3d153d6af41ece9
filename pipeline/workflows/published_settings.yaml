# The settings behind published scores, by method, data set, features and horizon.
# Only `informer benchmark` reads them.
paper:  # Zhou et al. 2021
  ETTh1:
    M:
      24: {seq_len: 48, label_len: 48, factor: 3}
      48: {seq_len: 96, label_len: 48}
      168: {seq_len: 168, label_len: 168}
      336: {seq_len: 168, label_len: 168}
      720: {seq_len: 336, label_len: 336}
    S:
      24: {seq_len: 720, label_len: 168}
      48: {seq_len: 720, label_len: 168}
      168: {seq_len: 720, label_len: 336}
      336: {seq_len: 720, label_len: 336}
      720: {seq_len: 720, label_len: 336}
  ETTh2:
    M:
      24: {seq_len: 48, label_len: 48}
      48: {seq_len: 96, label_len: 96}
      168: {seq_len: 336, label_len: 336, e_layers: 3, d_layers: 2}
      336: {seq_len: 336, label_len: 168, e_layers: 3, d_layers: 2}
      720: {seq_len: 720, label_len: 336, e_layers: 3, d_layers: 2}
    S:
      24: {seq_len: 48, label_len: 48, factor: 3}
      48: {seq_len: 96, label_len: 96}
      168: {seq_len: 336, label_len: 336}
      336: {seq_len: 336, label_len: 168, e_layers: 3, d_layers: 2}
      720: {seq_len: 336, label_len: 336, e_layers: 3, d_layers: 2}
  ETTm1:
    M:
      24: {seq_len: 672, label_len: 96}
      48: {seq_len: 96, label_len: 48}
      96: {seq_len: 384, label_len: 384}
      288: {seq_len: 672, label_len: 288}
      672: {seq_len: 672, label_len: 384}
    S:
      24: {seq_len: 96, label_len: 48}
      48: {seq_len: 96, label_len: 48}
      96: {seq_len: 384, label_len: 384}
      288: {seq_len: 384, label_len: 384}
      672: {seq_len: 384, label_len: 384}
  WTH:
    M:
      24: {seq_len: 168, label_len: 168, e_layers: 3, d_layers: 2}
      48: {seq_len: 96, label_len: 96}
      168: {seq_len: 336, label_len: 168, e_layers: 3, d_layers: 2}
      336: {seq_len: 720, label_len: 168, e_layers: 3, d_layers: 2}
      720: {seq_len: 720, label_len: 336, e_layers: 3, d_layers: 2}
    S:
      24: {seq_len: 720, label_len: 168}
      48: {seq_len: 720, label_len: 168}
      168: {seq_len: 168, label_len: 168, e_layers: 3, d_layers: 2}
      336: {seq_len: 336, label_len: 336, e_layers: 3, d_layers: 2}
      720: {seq_len: 720, label_len: 336, e_layers: 3, d_layers: 2}
