apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.demo.example.com
spec:
  group: demo.example.com
  scope: Namespaced
  names:
    kind: Widget
    listKind: WidgetList
    plural: widgets
    singular: widget
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Result, type: string, jsonPath: .status.result}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A Widget has a message, which a Job prints each time that it changes.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [message]
              properties:
                message: {type: string, maxLength: 65536}
            status:
              type: object
              properties:
                finishedGeneration:
                  description: The latest generation whose Job has ended.
                  type: integer
                  format: int64
                result:
                  description: How that Job ended.
                  type: string
                  enum: [Complete, Failed]
