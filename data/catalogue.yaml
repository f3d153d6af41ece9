# Public data sets that can be named as a source. Each is fetched into this folder on first use,
# checked against `blob` (its `git hash-object`), and handed to DVC.
# `layout` describes a file with no header and no dates. `months` selects ETT's benchmark split.

# Zhou et al. 2021, CC BY-ND 4.0
ETTh1:
  url: https://raw.githubusercontent.com/zhouhaoyi/ETDataset/main/ETT-small/ETTh1.csv
  blob: a52c4925778c07c1ef1a2cf6fd01594919717d9e
  months: true
ETTh2:
  url: https://raw.githubusercontent.com/zhouhaoyi/ETDataset/main/ETT-small/ETTh2.csv
  blob: 6e3760778598fdee5208213d3fce122637307eec
  months: true
ETTm1:
  url: https://raw.githubusercontent.com/zhouhaoyi/ETDataset/main/ETT-small/ETTm1.csv
  blob: 62c9f979e2dc5b05d9cc5b38891e60e6baf77417
  months: true
ETTm2:
  url: https://raw.githubusercontent.com/zhouhaoyi/ETDataset/main/ETT-small/ETTm2.csv
  blob: f9d46027c987d442d2d8f81308d1d8c4d1d35db8
  months: true

# Trindade 2015, UCI, CC BY 4.0; as prepared by Lai et al.
ECL:
  url: https://github.com/laiguokun/multivariate-time-series-data/raw/master/electricity/electricity.txt.gz
  blob: df158a9fff65428ece107200432a72c992d5e4e9
  layout: {start: "2012-01-01", freq: 1h, names: "MT_{:03}"}

# NREL; as prepared by Lai et al.
Solar:
  url: https://github.com/laiguokun/multivariate-time-series-data/raw/master/solar-energy/solar_AL.txt.gz
  blob: 08a1f235546b3708309ff4fb544a54bb82e4f5e7
  layout: {start: "2006-01-01", freq: 10min, names: "POWER_{}"}

# Derived from NOAA data. It has no stable address: the README of this repository links to it.
WTH:
  file: WTH.csv
  page: https://github.com/zhouhaoyi/Informer2020
  blob: 5b611c4532f37a73747a05a5d5314aef6a63f646
