{{- define "keybound.name" -}}
{{- ternary .Release.Name (printf "%s-keybound" .Release.Name) (contains "keybound" .Release.Name) | trunc 57 | trimSuffix "-" -}}
{{- end -}}

{{- define "keybound.selector" -}}
app.kubernetes.io/name: keybound
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "keybound.labels" -}}
{{ include "keybound.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}
