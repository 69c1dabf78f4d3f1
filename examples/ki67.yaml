# A protocol for the generated Ki-67 indices in ki67.csv.
name: ki67-index
version: "2.0"
reference: old
scanners:
  old: {serial: A-1001, software: "1.4"}
  new: {serial: B-2002, software: "2.0"}
columns: {specimen: Accession, patient: MRN, scanner: Device, score: Ki67}
no_result: ["-999"]
values: {"<1%": 0.5}
unit: "%"
range: [0, 100]
thresholds: [5, 30]
tolerance: 3
relative_tolerance: 0.1
max_bias: [1, 2]
require: [bias]
