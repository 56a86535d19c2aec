# "Higher-Order Adversarial Patches for Real-Time Object Detectors": one new patch an order, and only it in the pool.
#   labapp game higher-order-k1 --data DATASETS --out game
# DATASETS holds INRIAPerson/, and coco/ as Ultralytics lays it out.
detector: yolov10b
head: one2one   # with no suppression, as Ultralytics 8.3 ran YOLOv10
orders: 5
k: 1
successive: false
validation: 4
patch_data: INRIAPerson/Train
hardening_data: {train: coco/images/train2017}
evaluation_data: coco/annotations/instances_val2017.json
training: higher-order
hardening: higher-order
evaluation: coco
transfer: [
  yolov9t, yolov9s, yolov9m, yolov9c, yolov9e,
  "yolov10n:one2one", "yolov10s:one2one", "yolov10m:one2one",
  "yolov10b:one2one", "yolov10l:one2one", "yolov10x:one2one",
  yolo11n, yolo11s, yolo11m, yolo11l, yolo11x,
  yolo12n, yolo12s, yolo12m, yolo12l, yolo12x,
]
