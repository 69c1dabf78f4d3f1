usage:
  mandatory-flags:
    desc: Name your study. Without one, the demo runs.
    flags: --configfile config/config.yaml
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: true
