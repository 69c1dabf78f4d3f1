# A protocol for the generated grades in grades.csv.
name: prostate-grader
version: "3.1"
reference: old
scanners:
  old: {serial: A-1001, software: "1.4"}
  new: {serial: B-2002, software: "2.0"}
columns: {specimen: Accession, patient: MRN, scanner: Device, score: Grade}
grades: [benign, ISUP 1, ISUP 2, ISUP 3, ISUP 4, ISUP 5]
major_steps: 2
major_boundaries: [ISUP 1]
max_major: 0.01
max_changed: 0.15
