$schema: https://json-schema.org/draft/2020-12/schema
$defs:
  Acceptance:
    additionalProperties: false
    properties:
      max_changed:
        default: 0.05
        description: The share of calls that may change between the reference's scan and the new one.
        exclusiveMaximum: 1
        exclusiveMinimum: 0
        title: Max Changed
        type: number
      max_changed_per_call:
        default: 0.15
        description: The share that may change within each of the reference's calls, so that rare positives cannot hide.
        exclusiveMaximum: 1
        exclusiveMinimum: 0
        title: Max Changed Per Call
        type: number
      max_loss:
        anyOf:
        - exclusiveMaximum: 1
          exclusiveMinimum: 0
          type: number
        - type: 'null'
        default: null
        description: 'The sensitivity and specificity that may be lost. Without rescans it is 0.05 unless given. With rescans,
          the

          loss is a criterion only if it is given.'
        title: Max Loss
      looks:
        default: 1
        description: How many times the study will be judged as specimens are added. Choose it before the first.
        maximum: 20
        minimum: 1
        title: Looks
        type: integer
    title: Acceptance
    type: object
  Bbsd:
    additionalProperties: false
    properties:
      draws:
        default: 100
        description: Draws down to the smaller sample behind `distance` and `p_patch`.
        minimum: 1
        title: Draws
        type: integer
    title: Bbsd
    type: object
  Calibration:
    additionalProperties: false
    properties:
      source:
        description: The scanner with labelled training slides (site A).
        minLength: 1
        title: Source
        type: string
      target:
        description: The new scanner (site B), or a list of them.
        items:
          minLength: 1
          type: string
        minItems: 1
        title: Target
        type: array
      template_organ:
        description: The `organ` of the target's unlabelled template slides.
        minLength: 1
        title: Template Organ
        type: string
      organ:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: The task's organ. By default, every row that is not a template.
        title: Organ
      arms:
        default:
        - none
        - cross_organ
        - same_organ
        - reinhard
        - macenko
        - ceiling
        description: 'What to train; `none` always is. `ceiling` needs labelled training slides from the target.

          `no_reconstruction` is `cross_organ` without the reconstruction term.'
        items:
          enum:
          - none
          - cross_organ
          - same_organ
          - no_reconstruction
          - reinhard
          - macenko
          - ceiling
          type: string
        title: Arms
        type: array
      validation_share:
        anyOf:
        - exclusiveMaximum: 1
          exclusiveMinimum: 0
          type: number
        - type: 'null'
        default: null
        description: 'Split the source''s patients anew, stratified, with this share for validation. By default the sheet''s

          `train` and `val` are used.'
        title: Validation Share
      patches:
        $ref: '#/$defs/Patches'
        default:
          size: 224
          mpp: auto
          min_label_share: 0.25
          min_tissue_share: 0.25
          tissue_threshold: 0.06
          max_per_slide: 2000
          orientation: as_scanned
          icc: ignore
          pyramid: true
          resampler: auto
        description: Keys given here replace those of the study's `patches`.
      gan:
        $ref: '#/$defs/Gan'
        default:
          width: 16
          downsamples: 0
          blocks: 1
          norm: none
          residual: true
          discriminator_width: 16
          discriminator_layers: 2
          loss: least_squares
          cycle_weight: 10.0
          identity_weight: 5.0
          reconstruction_weight: 1.0
          learning_rate: 0.0002
          crop: 32
          batch_size: 8
          history: 50
          max_steps: 3000
          min_steps: 1000
          check_every: 100
          tolerance: 0.03
        description: The CycleGAN. The defaults suit a CPU.
      classifier:
        $ref: '#/$defs/ClassifierSettings'
        default:
          epochs: 12
          batch_size: 64
          learning_rate: 0.0001
          schedule: cosine
          preset: null
          pooling: null
          random_weights: false
          input_size: null
          crop: null
          interpolation: null
          as_published: null
          entry: null
          mean: null
          std: null
          options: {}
          network: resnet18.a1_in1k
          weights: null
          hidden: 512
          restarts: 3
          stain_augmentation: 0.05
          flips: true
        description: The patch classifier, trained alike in every arm.
      filter:
        $ref: '#/$defs/Filter'
        default:
          min_sharpness: 0.12
          max_pen_share: 0.1
        description: The blur and pen filter. A slide with a `mask` in the sheet uses that instead.
      max_compared:
        default: 1000
        description: Most patches of a set in the colour metrics, the leakage audit, MMD and t-SNE.
        minimum: 20
        title: Max Compared
        type: integer
    required:
    - source
    - target
    - template_organ
    title: Calibration
    type: object
  CauseSettings:
    additionalProperties: false
    properties:
      max_per_specimen:
        default: 16
        description: Patches of one specimen that are encoded again after matching colour moments.
        minimum: 2
        title: Max Per Specimen
        type: integer
      max_patches:
        default: 400
        description: Most matched test patches of a pair of scanners on which each difference is undone, for a model's cause.
        minimum: 20
        title: Max Patches
        type: integer
    title: CauseSettings
    type: object
  ClassifierSettings:
    additionalProperties: false
    properties:
      epochs:
        default: 12
        description: Passes over the training patches.
        minimum: 1
        title: Epochs
        type: integer
      batch_size:
        default: 64
        description: Patches a step.
        minimum: 2
        title: Batch Size
        type: integer
      learning_rate:
        default: 0.0001
        description: Adam's learning rate.
        exclusiveMinimum: 0
        title: Learning Rate
        type: number
      schedule:
        default: cosine
        description: As for `models`. Arms are compared by small differences, which a constant rate's noise would hide.
        enum:
        - constant
        - cosine
        title: Schedule
        type: string
      preset:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: 'The recipe of a published encoder, for a local file or folder. `scanshift presets` lists them. A hub
          id is

          recognised without it.'
        title: Preset
      pooling:
        anyOf:
        - enum:
          - class_token
          - mean
          - class_and_mean
          type: string
        - type: 'null'
        default: null
        description: How a transformer's last tokens become one vector. By default the preset's way, or the network's own.
        title: Pooling
      random_weights:
        default: false
        description: Start from seeded random weights and download nothing.
        title: Random Weights
        type: boolean
      input_size:
        anyOf:
        - minimum: 1
          type: integer
        - type: 'null'
        default: null
        description: Side that patches are resized to. By default a transformer's own, and the patch's otherwise.
        title: Input Size
      crop:
        anyOf:
        - exclusiveMinimum: 0
          maximum: 1
          type: number
        - type: 'null'
        default: null
        description: Share of a patch's side that the network sees, around the centre. By default the publisher's.
        title: Crop
      interpolation:
        anyOf:
        - enum:
          - bilinear
          - bicubic
          type: string
        - type: 'null'
        default: null
        description: The filter that resizes patches to `input_size`. By default the publisher's.
        title: Interpolation
      as_published:
        anyOf:
        - type: boolean
        - type: 'null'
        default: null
        description: 'Follow the size, filter and crop that are published with the weights. By default transformers and trained

          classifiers do, except in a study that release 0.1.0 began.'
        title: As Published
      entry:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: 'Which of a checkpoint''s networks to load: a key such as `ema`, or the start of its tensors'' names.'
        title: Entry
      mean:
        anyOf:
        - maxItems: 3
          minItems: 3
          prefixItems:
          - type: number
          - type: number
          - type: number
          type: array
        - type: 'null'
        default: null
        description: RGB mean on a scale of 0 to 1, in place of the network's own.
        title: Mean
      std:
        anyOf:
        - maxItems: 3
          minItems: 3
          prefixItems:
          - exclusiveMinimum: 0
            type: number
          - exclusiveMinimum: 0
            type: number
          - exclusiveMinimum: 0
            type: number
          type: array
        - type: 'null'
        default: null
        description: RGB standard deviation on a scale of 0 to 1, in place of the network's own.
        title: Std
      options:
        additionalProperties: true
        default: {}
        description: Further arguments of the architecture or factory, such as `init_values` for timm. They override a preset's.
        title: Options
        type: object
      network:
        default: resnet18.a1_in1k
        description: A timm name, Hugging Face id or folder to fine-tune, or `mlp`.
        minLength: 1
        title: Network
        type: string
      weights:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: A local file to start from, where `network` is a timm name.
        title: Weights
      hidden:
        default: 512
        description: Width of the hidden layer of an `mlp` or `abmil`.
        minimum: 1
        title: Hidden
        type: integer
      restarts:
        default: 3
        description: Starts of an `mlp`, of which the one with the best last validation F1 is kept.
        minimum: 1
        title: Restarts
        type: integer
      stain_augmentation:
        default: 0.05
        description: Strength of the random change to haematoxylin and eosin in training. 0 or `false` switches it off.
        maximum: 1
        minimum: 0
        title: Stain Augmentation
        type: number
      flips:
        default: true
        description: Random flips and quarter turns in training.
        title: Flips
        type: boolean
    title: ClassifierSettings
    type: object
  Cluster:
    additionalProperties: false
    properties:
      account:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: The SLURM account of every job.
        title: Account
      partition:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: The SLURM partition of jobs without a GPU.
        title: Partition
      gpu_partition:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: The SLURM partition of GPU jobs. By default `partition`.
        title: Gpu Partition
      gpu_type:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: The kind of card, as in `--gpus=a100:1`. A name with a dash is asked for with `--gpus-per-node`.
        title: Gpu Type
      gres:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: What GPU jobs ask for with `--gres`, such as `gpu:a100:1`, in place of `--gpus` and `gpu_type`.
        title: Gres
      constraint:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: The features that every job's node must have, as in `--constraint`.
        title: Constraint
      gpu_constraint:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: Those of GPU jobs. By default `constraint`.
        title: Gpu Constraint
      qos:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: The quality of service of every job.
        title: Qos
      gpu_qos:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: That of GPU jobs. By default `qos`.
        title: Gpu Qos
      max_runtime:
        default: 1440
        description: The most minutes that a job asks for. Keep it within the partitions' limit.
        minimum: 1
        title: Max Runtime
        type: integer
    title: Cluster
    type: object
  Compute:
    additionalProperties: false
    properties:
      gpu:
        default: auto
        description: '`auto` uses CUDA where it is present. `required` makes a network job without it an error.'
        enum:
        - auto
        - required
        - never
        title: Gpu
        type: string
      precision:
        default: auto
        description: '`auto` is bf16 on a GPU that has it, and fp32 otherwise.'
        enum:
        - auto
        - fp32
        - bf16
        title: Precision
        type: string
      threads:
        default: 1
        description: CPU threads of a network job. On a CPU, another number changes rounding, and so trained weights.
        minimum: 1
        title: Threads
        type: integer
      readers:
        anyOf:
        - minimum: 1
          type: integer
        - type: 'null'
        default: null
        description: 'Cores of a job that encodes slides on a GPU. By default, under a scheduler, as many as its encoders
          can use,

          up to 16; without one, the run''s cores for each GPU. Results do not depend on it.'
        title: Readers
      warm_start:
        default: true
        description: Local jobs start as forks of a process that has imported their libraries. `false` starts each anew.
        title: Warm Start
        type: boolean
      slides_per_shard:
        default: 100
        description: 'A scanner''s slides are encoded in jobs of up to about this many. Patches that are already cut count
          by specimen.

          Results do not depend on it.'
        minimum: 1
        title: Slides Per Shard
        type: integer
    title: Compute
    type: object
  CorrectionSettings:
    additionalProperties: false
    properties:
      enabled:
        default: true
        description: 'Try corrections for each new scanner that shares test specimens with `reference`, or with a checkpoint''s

          `source`.'
        title: Enabled
        type: boolean
      unpaired:
        default: false
        description: Also for scanners that share none. Such a correction erases a real difference in prevalence, and cannot
          pass.
        title: Unpaired
        type: boolean
      levels:
        default:
        - scores
        - features
        - pixels
        description: What a correction may act on. Leave out what cannot be changed where the model runs.
        items:
          enum:
          - scores
          - features
          - pixels
          type: string
        title: Levels
        type: array
      methods:
        anyOf:
        - items:
            enum:
            - none
            - line
            - quantile
            - mean_shift
            - ridge
            - icc
            - affine_colour
            - reinhard
            - macenko
            - spectrum
            - curved_colour
            - colour_and_spectrum
            - network
            - cyclegan
            type: string
          type: array
        - type: 'null'
        default: null
        description: The corrections to try, beside `none`. By default all that `levels` allows. `network` costs most.
        title: Methods
      encoder:
        anyOf:
        - $ref: '#/$defs/Encoder'
        - type: 'null'
        default: null
        description: What `network` is tuned on. By default the models' own encoders, or ImageNet's ResNet18 if all are exported.
    title: CorrectionSettings
    type: object
  Encoder:
    additionalProperties: false
    properties:
      preset:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: 'The recipe of a published encoder, for a local file or folder. `scanshift presets` lists them. A hub
          id is

          recognised without it.'
        title: Preset
      pooling:
        anyOf:
        - enum:
          - class_token
          - mean
          - class_and_mean
          type: string
        - type: 'null'
        default: null
        description: How a transformer's last tokens become one vector. By default the preset's way, or the network's own.
        title: Pooling
      random_weights:
        default: false
        description: Start from seeded random weights and download nothing.
        title: Random Weights
        type: boolean
      input_size:
        anyOf:
        - minimum: 1
          type: integer
        - type: 'null'
        default: null
        description: Side that patches are resized to. By default a transformer's own, and the patch's otherwise.
        title: Input Size
      crop:
        anyOf:
        - exclusiveMinimum: 0
          maximum: 1
          type: number
        - type: 'null'
        default: null
        description: Share of a patch's side that the network sees, around the centre. By default the publisher's.
        title: Crop
      interpolation:
        anyOf:
        - enum:
          - bilinear
          - bicubic
          type: string
        - type: 'null'
        default: null
        description: The filter that resizes patches to `input_size`. By default the publisher's.
        title: Interpolation
      as_published:
        anyOf:
        - type: boolean
        - type: 'null'
        default: null
        description: 'Follow the size, filter and crop that are published with the weights. By default transformers and trained

          classifiers do, except in a study that release 0.1.0 began.'
        title: As Published
      entry:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: 'Which of a checkpoint''s networks to load: a key such as `ema`, or the start of its tensors'' names.'
        title: Entry
      mean:
        anyOf:
        - maxItems: 3
          minItems: 3
          prefixItems:
          - type: number
          - type: number
          - type: number
          type: array
        - type: 'null'
        default: null
        description: RGB mean on a scale of 0 to 1, in place of the network's own.
        title: Mean
      std:
        anyOf:
        - maxItems: 3
          minItems: 3
          prefixItems:
          - exclusiveMinimum: 0
            type: number
          - exclusiveMinimum: 0
            type: number
          - exclusiveMinimum: 0
            type: number
          type: array
        - type: 'null'
        default: null
        description: RGB standard deviation on a scale of 0 to 1, in place of the network's own.
        title: Std
      options:
        additionalProperties: true
        default: {}
        description: Further arguments of the architecture or factory, such as `init_values` for timm. They override a preset's.
        title: Options
        type: object
      weights:
        default: ''
        description: 'A timm name, a Hugging Face id, a folder with `config.json`, a checkpoint, or a `.pt2` or `.onnx` file.

          Required, unless there is a `preset` or a `factory`.'
        title: Weights
        type: string
      architecture:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: The timm name of the network, where `weights` is a bare file.
        title: Architecture
      factory:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: '`package.module:function`, installed or beside the study. It is called with `options` and gives a torch

          module, into which `weights` is loaded.'
        title: Factory
    title: Encoder
    type: object
  Filter:
    additionalProperties: false
    properties:
      min_sharpness:
        default: 0.12
        description: Patches of a test slide that are less sharp are dropped as blurred. 0 keeps all.
        minimum: 0
        title: Min Sharpness
        type: number
      max_pen_share:
        default: 0.1
        description: Patches of a test slide with more blue, green or black ink are dropped. 1 keeps all.
        maximum: 1
        minimum: 0
        title: Max Pen Share
        type: number
    title: Filter
    type: object
  Gan:
    additionalProperties: false
    properties:
      width:
        default: 16
        description: Channels of the generator's first layer (64 at the paper's scale).
        minimum: 1
        title: Width
        type: integer
      downsamples:
        default: 0
        description: Halvings of the resolution inside the generator (2 at the paper's scale).
        maximum: 4
        minimum: 0
        title: Downsamples
        type: integer
      blocks:
        default: 1
        description: Residual blocks of the generator (9 at the paper's scale).
        minimum: 0
        title: Blocks
        type: integer
      norm:
        default: none
        description: Normalisation in the generator. `instance` makes a pixel's colour depend on the rest of its tile.
        enum:
        - none
        - instance
        title: Norm
        type: string
      residual:
        default: true
        description: The generator predicts a change to its input rather than a new image.
        title: Residual
        type: boolean
      discriminator_width:
        default: 16
        description: Channels of the PatchGAN's first layer (64 at the paper's scale).
        minimum: 1
        title: Discriminator Width
        type: integer
      discriminator_layers:
        default: 2
        description: Halvings in the PatchGAN (3 gives the usual 70 px field).
        maximum: 5
        minimum: 1
        title: Discriminator Layers
        type: integer
      loss:
        default: least_squares
        description: The adversarial loss.
        enum:
        - least_squares
        - minimax
        title: Loss
        type: string
      cycle_weight:
        default: 10
        description: Weight of the cycle loss.
        minimum: 0
        title: Cycle Weight
        type: number
      identity_weight:
        default: 5
        description: Weight of the identity loss.
        minimum: 0
        title: Identity Weight
        type: number
      reconstruction_weight:
        default: 1
        description: Weight of the L1 term between a generator's input and output. It is logged even at 0.
        minimum: 0
        title: Reconstruction Weight
        type: number
      learning_rate:
        default: 0.0002
        description: Adam's learning rate, with beta1 0.5.
        exclusiveMinimum: 0
        title: Learning Rate
        type: number
      crop:
        default: 32
        description: Side of the random crops that the networks train on; at most the patch size.
        minimum: 16
        title: Crop
        type: integer
      batch_size:
        default: 8
        description: Crops a step from each site.
        minimum: 1
        title: Batch Size
        type: integer
      history:
        default: 50
        description: Earlier fakes that the discriminators keep seeing.
        minimum: 0
        title: History
        type: integer
      max_steps:
        default: 3000
        description: Training stops here even if it has not converged.
        minimum: 1
        title: Max Steps
        type: integer
      min_steps:
        default: 1000
        description: Training does not stop before this.
        minimum: 1
        title: Min Steps
        type: integer
      check_every:
        default: 100
        description: Steps between checkpoints, sample pictures and checks of convergence.
        minimum: 1
        title: Check Every
        type: integer
      tolerance:
        default: 0.03
        description: Training has converged when the reconstruction term of the last three checks lies within this share.
        maximum: 1
        minimum: 0
        title: Tolerance
        type: number
    title: Gan
    type: object
  Matching:
    additionalProperties: false
    properties:
      enabled:
        default: true
        description: Register the scans of specimens that two scanners share, and compare the same tissue.
        title: Enabled
        type: boolean
      max_per_specimen:
        default: 32
        description: Most matched patches of one specimen.
        minimum: 1
        title: Max Per Specimen
        type: integer
      max_residual:
        default: 4.0
        description: A registration with a larger residual, in patch pixels, has failed.
        exclusiveMinimum: 0
        title: Max Residual
        type: number
    title: Matching
    type: object
  Mmd:
    additionalProperties: false
    properties:
      components:
        anyOf:
        - minimum: 1
          type: integer
        - type: 'null'
        default: 32
        description: Principal components kept of the pooled pair.
        title: Components
      kernel_width:
        default: median_squared
        description: '`median` is the thesis''s width, which changes with the scale of the features.'
        enum:
        - median_squared
        - median
        title: Kernel Width
        type: string
      specimens:
        default: all
        description: Which specimens are compared. Nothing was trained on any of them.
        enum:
        - all
        - test
        title: Specimens
        type: string
      max_per_specimen:
        anyOf:
        - minimum: 2
          type: integer
        - type: 'null'
        default: 200
        description: Most patches of one specimen on one scanner, drawn at random.
        title: Max Per Specimen
      patch_resamples:
        default: 1000
        description: Permutations behind `p_patch`.
        minimum: 1
        title: Patch Resamples
        type: integer
    title: Mmd
    type: object
  Model:
    additionalProperties: false
    properties:
      epochs:
        default: 12
        description: Passes over the training patches.
        minimum: 1
        title: Epochs
        type: integer
      batch_size:
        default: 64
        description: Patches a step.
        minimum: 2
        title: Batch Size
        type: integer
      learning_rate:
        default: 0.0001
        description: Adam's learning rate.
        exclusiveMinimum: 0
        title: Learning Rate
        type: number
      schedule:
        default: constant
        description: '`cosine` lowers the learning rate to 0 over training, which makes the last epoch''s model steadier.'
        enum:
        - constant
        - cosine
        title: Schedule
        type: string
      preset:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: 'The recipe of a published encoder, for a local file or folder. `scanshift presets` lists them. A hub
          id is

          recognised without it.'
        title: Preset
      pooling:
        anyOf:
        - enum:
          - class_token
          - mean
          - class_and_mean
          type: string
        - type: 'null'
        default: null
        description: How a transformer's last tokens become one vector. By default the preset's way, or the network's own.
        title: Pooling
      random_weights:
        default: false
        description: Start from seeded random weights and download nothing.
        title: Random Weights
        type: boolean
      input_size:
        anyOf:
        - minimum: 1
          type: integer
        - type: 'null'
        default: null
        description: Side that patches are resized to. By default a transformer's own, and the patch's otherwise.
        title: Input Size
      crop:
        anyOf:
        - exclusiveMinimum: 0
          maximum: 1
          type: number
        - type: 'null'
        default: null
        description: Share of a patch's side that the network sees, around the centre. By default the publisher's.
        title: Crop
      interpolation:
        anyOf:
        - enum:
          - bilinear
          - bicubic
          type: string
        - type: 'null'
        default: null
        description: The filter that resizes patches to `input_size`. By default the publisher's.
        title: Interpolation
      as_published:
        anyOf:
        - type: boolean
        - type: 'null'
        default: null
        description: 'Follow the size, filter and crop that are published with the weights. By default transformers and trained

          classifiers do, except in a study that release 0.1.0 began.'
        title: As Published
      entry:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: 'Which of a checkpoint''s networks to load: a key such as `ema`, or the start of its tensors'' names.'
        title: Entry
      mean:
        anyOf:
        - maxItems: 3
          minItems: 3
          prefixItems:
          - type: number
          - type: number
          - type: number
          type: array
        - type: 'null'
        default: null
        description: RGB mean on a scale of 0 to 1, in place of the network's own.
        title: Mean
      std:
        anyOf:
        - maxItems: 3
          minItems: 3
          prefixItems:
          - exclusiveMinimum: 0
            type: number
          - exclusiveMinimum: 0
            type: number
          - exclusiveMinimum: 0
            type: number
          type: array
        - type: 'null'
        default: null
        description: RGB standard deviation on a scale of 0 to 1, in place of the network's own.
        title: Std
      options:
        additionalProperties: true
        default: {}
        description: Further arguments of the architecture or factory, such as `init_values` for timm. They override a preset's.
        title: Options
        type: object
      network:
        default: mlp
        description: '`mlp`, or a timm name, Hugging Face id or folder to fine-tune. Under `models`, also `abmil`: a slide-level

          attention network, whose defaults are 20 epochs, 4 slides a step, and a cosine schedule from 0.0002.'
        minLength: 1
        title: Network
        type: string
      weights:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: A local file to start from, where `network` is a timm name.
        title: Weights
      hidden:
        default: 512
        description: Width of the hidden layer of an `mlp` or `abmil`.
        minimum: 1
        title: Hidden
        type: integer
      restarts:
        default: 3
        description: Starts of an `mlp`, of which the one with the best last validation F1 is kept.
        minimum: 1
        title: Restarts
        type: integer
      encoder:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: 'The encoder whose features a slide-level model reads, or an `mlp` instead of pixels. A study that starts

          from feature files needs none.'
        title: Encoder
      level:
        default: patch
        description: '`slide`: the `checkpoint` takes the features of all of one slide''s tissue, and scores the slide.'
        enum:
        - patch
        - slide
        title: Level
        type: string
      output:
        default: auto
        description: 'What a `checkpoint` gives. With `auto`, numbers that stay within 0 to 1 are probabilities, of a softmax
          or

          of a sigmoid for each class. Others are logits, but a slide-level model''s one number is its score as it is.'
        enum:
        - auto
        - logits
        - probabilities
        - score
        title: Output
        type: string
      bag_size:
        anyOf:
        - minimum: 1
          type: integer
        - type: 'null'
        default: null
        description: Most patches of one slide in a training step of `abmil`, drawn anew each time. Scoring always takes all.
        title: Bag Size
      remove_directions:
        anyOf:
        - maximum: 64
          minimum: 1
          type: integer
        - type: 'null'
        default: null
        description: 'For an `mlp` on an encoder, or `abmil`: ignore so many main directions in which the other scanners move
          the

          features. They are learnt from rescans of training patients. Try 4.'
        title: Remove Directions
      checkpoint:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: 'Your own trained classifier: a checkpoint for the timm `network` or the `factory`, a timm or Hugging
          Face

          folder, or a `.pt2` or `.onnx` file. Nothing is trained for it.'
        title: Checkpoint
      factory:
        anyOf:
        - type: string
        - type: 'null'
        default: null
        description: '`package.module:function`, installed or beside the study. It is called with `options` and gives your
          trained

          classifier as a torch module, into which `checkpoint` is loaded.'
        title: Factory
      source:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: The scanner that `checkpoint` was trained on. By default the study's `reference`.
        title: Source
      cutoff:
        anyOf:
        - type: number
        - type: 'null'
        default: null
        description: 'With two classes, the score from which the second is called: its probability, or a slide-level model''s
          own

          score. Losses and changed calls are judged there. By default the likeliest class is called.'
        title: Cutoff
      protocol:
        anyOf:
        - minLength: 1
          type: string
        - type: 'null'
        default: null
        description: 'A protocol''s file, by which this model is judged. Its cut-off is the model''s, and its margins take
          the place of

          those under `acceptance`. Its subgroups are columns of the sheet, and its grades are the classes.'
        title: Protocol
      classes:
        default: []
        description: The classes in the order of `checkpoint`'s outputs. By default the study's.
        items:
          minLength: 1
          type: string
        title: Classes
        type: array
    title: Model
    type: object
  Pad:
    additionalProperties: false
    properties:
      epochs:
        default: 12
        description: Passes over the training patches.
        minimum: 1
        title: Epochs
        type: integer
      batch_size:
        default: 64
        description: Patches a step.
        minimum: 2
        title: Batch Size
        type: integer
      learning_rate:
        default: 0.001
        description: Adam's learning rate.
        exclusiveMinimum: 0
        title: Learning Rate
        type: number
      schedule:
        default: constant
        description: '`cosine` lowers the learning rate to 0 over training, which makes the last epoch''s model steadier.'
        enum:
        - constant
        - cosine
        title: Schedule
        type: string
      extractors:
        anyOf:
        - items:
            minLength: 1
            type: string
          type: array
        - type: 'null'
        default: null
        description: Encoders, and `pooled` for the first fine-tuned model trained on all scanners. By default all of these.
        title: Extractors
      hidden:
        default: 256
        description: Width of the discriminator's hidden layer.
        minimum: 1
        title: Hidden
        type: integer
      standardise:
        default: true
        description: Scale each feature to unit variance first.
        title: Standardise
        type: boolean
    title: Pad
    type: object
  Patches:
    additionalProperties: false
    properties:
      size:
        default: 224
        description: Side of a patch in pixels.
        maximum: 2048
        minimum: 16
        title: Size
        type: integer
      mpp:
        anyOf:
        - exclusiveMinimum: 0
          type: number
        - const: auto
          type: string
        - type: 'null'
        default: auto
        description: 'µm per pixel of every patch. `null` keeps native pixels. `auto` takes the coarsest scanner''s usual
          scale,

          by a sample of its slides, or native pixels if a scanner''s first slide has no known scale.'
        title: Mpp
      min_label_share:
        default: 0.25
        description: Share of a patch that a class must cover to label it. With 0, any overlap does.
        maximum: 1
        minimum: 0
        title: Min Label Share
        type: number
      min_tissue_share:
        default: 0.25
        description: Share of tissue that a patch of an unannotated slide needs.
        maximum: 1
        minimum: 0
        title: Min Tissue Share
        type: number
      tissue_threshold:
        default: 0.06
        description: How much darker than the slide's own background, on a scale of 0 to 1, tissue is.
        maximum: 1
        minimum: 0
        title: Tissue Threshold
        type: number
      max_per_slide:
        anyOf:
        - minimum: 1
          type: integer
        - type: 'null'
        default: 2000
        description: Most patches kept from one slide, drawn at random.
        title: Max Per Slide
      orientation:
        default: as_scanned
        description: '`random` gives each patch a seeded quarter turn and flip, so that a rotated scan is no shift.'
        enum:
        - as_scanned
        - random
        title: Orientation
        type: string
      icc:
        default: ignore
        description: Whether embedded ICC profiles convert pixels to sRGB, for tissue masks and patches alike.
        enum:
        - ignore
        - apply
        title: Icc
        type: string
      pyramid:
        default: true
        description: 'Read from the nearest pyramid level. `false` resamples level 0: slower, but alike for every format.'
        title: Pyramid
        type: boolean
      resampler:
        anyOf:
        - enum:
          - auto
          - lanczos
          - bicubic
          - bilinear
          - pillow_lanczos
          - opencv_area
          - opencv_cubic
          - opencv_linear
          - opencv_nearest
          type: string
        - type: 'null'
        default: auto
        description: 'The filter that brings patches to `mpp`. `lanczos`, `bicubic` and `bilinear` are Pillow''s to two grey
          levels, and

          fast. Those of OpenCV match a pipeline that calls `cv2.resize`. `auto` is `lanczos`, but a study that version 0.1

          began keeps its `pillow_lanczos`, for which `null` stands too.'
        title: Resampler
    title: Patches
    type: object
  Ranking:
    additionalProperties: false
    properties:
      neighbours:
        default: 11
        description: The k of the robustness index.
        minimum: 1
        title: Neighbours
        type: integer
      max_per_cell:
        default: 1000
        description: Most patches of one class on one scanner.
        minimum: 1
        title: Max Per Cell
        type: integer
    title: Ranking
    type: object
  Synthetic:
    additionalProperties: false
    properties:
      side:
        default: 512
        description: Side of a generated slide in pixels, at 4 µm/px.
        maximum: 16384
        minimum: 64
        title: Side
        type: integer
      imitation:
        default: affine
        description: 'Scanners differ in an affine colour map, scale and orientation. `full` adds tone curves, saturation
          by hue,

          sharpness, noise and JPEG, which are harder to correct. `staged` is the demo''s: easy tissue, half dermis and half

          SCC, on scanners that differ hardly or grossly.'
        enum:
        - affine
        - full
        - staged
        title: Imitation
        type: string
    title: Synthetic
    type: object
additionalProperties: false
properties:
  slides:
    description: The slide sheet.
    minLength: 1
    title: Slides
    type: string
  annotations:
    anyOf:
    - minLength: 1
      type: string
    - type: 'null'
    default: null
    description: One COCO file for all slides.
    title: Annotations
  folder:
    anyOf:
    - minLength: 1
      type: string
    - type: 'null'
    default: null
    description: Where `annotations` and the sheet's paths start, if not beside the files that name them.
    title: Folder
  missing_slides:
    default: error
    description: '`skip` leaves out rows whose file is absent, and says so in the report.'
    enum:
    - error
    - skip
    title: Missing Slides
    type: string
  damaged_slides:
    default: error
    description: '`error` names all slides that cannot be read. `skip` goes on without them, and the report and the verdict
      count

      them. It decodes every patch once more, beforehand.'
    enum:
    - error
    - skip
    title: Damaged Slides
    type: string
  download:
    anyOf:
    - minLength: 1
      type: string
    - type: 'null'
    default: null
    description: Address of a Zenodo record (`https://zenodo.org/api/records/ID`) from which absent files are fetched.
    title: Download
  synthetic:
    anyOf:
    - $ref: '#/$defs/Synthetic'
    - type: 'null'
    default: null
    description: Generate the sheet's slides, as the demos do.
  classes:
    additionalProperties:
      items:
        minLength: 1
        type: string
      type: array
    default: {}
    description: 'Each class with its annotation names or ids, or sheet labels. Later classes take precedence in a patch.

      By default, the sheet''s labels in alphabetical order.'
    propertyNames:
      minLength: 1
    title: Classes
    type: object
  patches:
    $ref: '#/$defs/Patches'
    default:
      size: 224
      mpp: auto
      min_label_share: 0.25
      min_tissue_share: 0.25
      tissue_threshold: 0.06
      max_per_slide: 2000
      orientation: as_scanned
      icc: ignore
      pyramid: true
      resampler: auto
    description: How slides are cut.
  encoders:
    additionalProperties:
      $ref: '#/$defs/Encoder'
    default: {}
    description: Frozen networks, by a name of your choice. With no encoder and no model, the ImageNet ResNet18.
    propertyNames:
      minLength: 1
    title: Encoders
    type: object
  models:
    additionalProperties:
      $ref: '#/$defs/Model'
    default: {}
    description: Classifiers, by a name of your choice. Each is trained on every scanner with labelled training slides.
    propertyNames:
      minLength: 1
    title: Models
    type: object
  reference:
    anyOf:
    - minLength: 1
      type: string
    - type: 'null'
    default: null
    description: 'The scanner in use. Every other scanner is compared with it alone, and the report opens with whether each
      model

      may go live there.'
    title: Reference
  acceptance:
    $ref: '#/$defs/Acceptance'
    default:
      max_changed: 0.05
      max_changed_per_call: 0.15
      max_loss: null
      looks: 1
    description: The margins of that decision. They are your choice, and not a regulator's.
  correction:
    $ref: '#/$defs/CorrectionSettings'
    default:
      enabled: true
      unpaired: false
      levels:
      - scores
      - features
      - pixels
      methods: null
      encoder: null
    description: Corrections that are tried in front of each model, for each new scanner.
  pixel_scaling:
    default: normalised
    description: '`normalised` uses each network''s own mean and sd. `raw` feeds 0 to 255, as the thesis does.'
    enum:
    - normalised
    - raw
    title: Pixel Scaling
    type: string
  seed:
    default:
    - 0
    description: A number, or a list that repeats training and what depends on it. The report shows the first.
    items:
      minimum: 0
      type: integer
    minItems: 1
    title: Seed
    type: array
  split_seed:
    default: 0
    description: Seed of the splits that the sheet leaves open.
    minimum: 0
    title: Split Seed
    type: integer
  alpha:
    default: 0.05
    description: The level at which a Holm-adjusted p gives the verdict `shift`.
    exclusiveMaximum: 1
    exclusiveMinimum: 0
    title: Alpha
    type: number
  n_resamples:
    default: 9999
    description: Permutations behind `p_specimen`. Designs with no more arrangements are enumerated.
    maximum: 1000000
    minimum: 19
    title: N Resamples
    type: integer
  bbsd:
    $ref: '#/$defs/Bbsd'
    default:
      draws: 100
    description: Black-box shift detection.
  mmd:
    $ref: '#/$defs/Mmd'
    default:
      components: 32
      kernel_width: median_squared
      specimens: all
      max_per_specimen: 200
      patch_resamples: 1000
    description: Maximum mean discrepancy.
  pad:
    $ref: '#/$defs/Pad'
    default:
      epochs: 12
      batch_size: 64
      learning_rate: 0.001
      schedule: constant
      extractors: null
      hidden: 256
      standardise: true
    description: The proxy A-distance, PAD*.
  matching:
    $ref: '#/$defs/Matching'
    default:
      enabled: true
      max_per_specimen: 32
      max_residual: 4.0
    description: Matched patches.
  cause:
    $ref: '#/$defs/CauseSettings'
    default:
      max_per_specimen: 16
      max_patches: 400
    description: The search for a shift's cause.
  ranking:
    $ref: '#/$defs/Ranking'
    default:
      neighbours: 11
      max_per_cell: 1000
    description: The ranking of encoders.
  calibration:
    anyOf:
    - $ref: '#/$defs/Calibration'
    - type: 'null'
    default: null
    description: Cross-organ calibration.
  published:
    anyOf:
    - const: hinke2025
      type: string
    - type: 'null'
    default: null
    description: Set this publication's F1 and KS matrices beside the study's in the report.
    title: Published
  compute:
    $ref: '#/$defs/Compute'
    default:
      gpu: auto
      precision: auto
      threads: 1
      readers: null
      warm_start: true
      slides_per_shard: 100
    description: Hardware.
  cluster:
    $ref: '#/$defs/Cluster'
    default:
      account: null
      partition: null
      gpu_partition: null
      gpu_type: null
      gres: null
      constraint: null
      gpu_constraint: null
      qos: null
      gpu_qos: null
      max_runtime: 1440
    description: Where `--profile slurm` submits jobs.
required:
- slides
title: Config
type: object
