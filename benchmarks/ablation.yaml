# The rows of the ablation in docs/results.md. Use it with --preset small.
train:
  cache_gb: 6
grid:
  seeds: [0, 1, 2]
  studies: []
  variants:
    small: []
    frozen: [adaptation=frozen, train.epochs=6, train.frozen_epochs=0, augment.enabled=false]
    frozen, no counterfactuals:
      [adaptation=frozen, train.epochs=6, train.frozen_epochs=0, augment.enabled=false,
       train.counterfactuals=false]
    frozen, no degraded clips:
      [adaptation=frozen, train.epochs=6, train.frozen_epochs=0, augment.enabled=false,
       train.degrade=0]
    frozen, no native crops:
      [adaptation=frozen, train.epochs=6, train.frozen_epochs=0, augment.enabled=false,
       probe.native=false]
    frozen, no further fusions:
      [adaptation=frozen, train.epochs=6, train.frozen_epochs=0, augment.enabled=false,
       "probe.fusions=[]"]
    frozen, mining:
      [adaptation=frozen, train.epochs=6, train.frozen_epochs=0, augment.enabled=false,
       train.mining=0.2]
    frozen, no generated video:
      [adaptation=frozen, train.epochs=6, train.frozen_epochs=0, augment.enabled=false,
       "data.sources=[panda70m,stock_inputs,ucf101]"]
    V-PVP:
      [adaptation=frozen, train.epochs=10, train.frozen_epochs=0, augment.enabled=false,
       train.degrade=0, loss.hsic=450, loss.hsic_start=50, readout=vpvp, head=single,
       train.counterfactuals=false]
    G2VD:
      [adaptation=frozen, train.epochs=10, train.frozen_epochs=0, augment.enabled=false,
       train.degrade=0, loss.hsic=450, loss.hsic_start=50, readout=pooled]
    G2VD with V-PVP:
      [adaptation=frozen, train.epochs=10, train.frozen_epochs=0, augment.enabled=false,
       train.degrade=0, loss.hsic=450, loss.hsic_start=50, readout=vpvp]
