namespace: shop-system
namePrefix: shop-
resources:
  - ../rbac
  - ../manager
