# Three nodes. Build conf/Dockerfile, push it to your registry and put that name in `image` below. Then:
#
#   kubectl create secret generic nacre \
#     --from-literal=cluster-secret="$(openssl rand -hex 32)" --from-literal=admin-password="$(openssl rand -hex 12)"
#   kubectl apply -f conf/kubernetes.yaml
#
# Clients use nacre:8848 and the user nacos.

apiVersion: v1
kind: Service
metadata:
  name: nacre
spec:
  selector:
    app.kubernetes.io/name: nacre
  ports:
    - { name: http, port: 8848 }
    - { name: grpc, port: 9848, appProtocol: tcp }
---
apiVersion: v1
kind: Service
metadata:
  name: nacre-peers
spec:
  clusterIP: None
  # A node is ready only once it has found the others.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: nacre
  ports:
    - { name: peers, port: 9849, appProtocol: tcp }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nacre
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: nacre
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nacre
spec:
  serviceName: nacre-peers
  replicas: 3
  # The cluster forms only when all its founders are running.
  podManagementPolicy: Parallel
  # Gives clients time to register again before a rollout takes the next node.
  minReadySeconds: 30
  selector:
    matchLabels:
      app.kubernetes.io/name: nacre
  template:
    metadata:
      labels:
        app.kubernetes.io/name: nacre
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      securityContext:
        runAsNonRoot: true
        runAsUser: 8848
        runAsGroup: 8848
        fsGroup: 8848
        # Otherwise every start would open the private data folder to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: nacre
      containers:
        - name: nacre
          image: registry.example/nacre:0.1.0
          args:
            - serve
            - --members-dns=nacre-peers.$(POD_NAMESPACE).svc
            - --cluster-size=3
            - --advertise=$(POD_IP)
          env:
            - name: POD_NAMESPACE
              valueFrom: { fieldRef: { fieldPath: metadata.namespace } }
            - name: POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            - name: NACRE_CLUSTER_SECRET
              valueFrom: { secretKeyRef: { name: nacre, key: cluster-secret } }
            - name: NACRE_ADMIN_PASSWORD
              valueFrom: { secretKeyRef: { name: nacre, key: admin-password } }
            - name: NACRE_LOG_FORMAT
              value: json
          ports:
            - { name: http, containerPort: 8848 }
            - { name: grpc, containerPort: 9848 }
            - { name: peers, containerPort: 9849 }
          # Liveness is answered while the data loads, so a long recovery needs no startup probe.
          livenessProbe:
            httpGet: { path: /nacos/v1/console/health/liveness, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /nacos/v1/console/health/readiness, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            requests: { cpu: 250m, memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /var/lib/nacre }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
