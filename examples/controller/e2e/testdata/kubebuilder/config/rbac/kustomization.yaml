resources:
  - service_account.yaml
  - role.yaml
